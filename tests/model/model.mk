ifeq ($(ARCH),x86_64)
TEST_PROGRAMS += build/tests/model/scenes build/tests/model/twins
BENCH_PROGRAMS += build/tests/model/scenes build/tests/model/numeric
TEST_PACKAGES += bzip2 valgrind
C_TESTS += build/tests/model/lru build/tests/model/predictor

build/tests/model/scenes: FLAGS = $(MARKED_FLAGS) -O2 -g -DLIKWID_PERFMON
build/tests/model/scenes: LIBS = $(MARKED_LIBS)
build/tests/model/scenes: | build/lib/lupe/likwid/lib/liblikwid.so
build/tests/model/lru: FLAGS = -msse4.1
build/tests/model/predictor: runtime/exact/model/predictor.c
build/tests/model/twins: FLAGS = -O2 -g -fopenmp

build/tests/model/numeric: tests/bench/programs/numeric.c
	@mkdir -p $(@D)
	$(COMPILE) -O3 -march=x86-64-v3 -ffp-contract=fast -DSHORTER=40 -o $@ $< -lm
endif
