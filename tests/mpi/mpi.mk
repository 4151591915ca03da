# The stencil, once for each MPI. Debian's Open MPI stays the default when MPICH is installed beside it.
TEST_PACKAGES += openmpi-bin libopenmpi-dev
BENCH_PACKAGES += openmpi-bin
LINT_PACKAGES += libopenmpi-dev
SYSTEM_PACKAGES += mpich libmpich-dev slurmctld slurmd slurm-client munge iproute2
TEST_PROGRAMS += build/tests/mpi/stencil.openmpi
SYSTEM_PROGRAMS += build/tests/mpi/stencil.mpich
TIDY_FLAGS += -isystem/usr/lib/$(ARCH)-linux-gnu/openmpi/include
C_TESTS += build/tests/mpi/between

build/tests/mpi/between: build/obj/runtime/pmi.o

build/tests/mpi/stencil.%: tests/mpi/stencil.c | build/lib/lupe/likwid/lib/liblikwid.so
	@mkdir -p $(@D)
	mpicc.$* $(BASE_CFLAGS) -O1 -fopenmp -DLIKWID_PERFMON $(MARKED_FLAGS) -o $@ $< $(MARKED_LIBS)
