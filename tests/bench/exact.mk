ifeq ($(ARCH),x86_64)
BENCH_PACKAGES += g++ gfortran libfftw3-dev libopenblas-dev python3 perl sqlite3 xz-utils bzip2 mawk tcl valgrind
LINT_PACKAGES += libfftw3-dev
BENCH_PROGRAMS += $(addprefix build/tests/bench/programs/,numeric particles gradients shapes)

build/tests/bench/programs/numeric build/tests/bench/programs/particles: FLAGS = -O3 -march=x86-64-v3 -ffp-contract=fast
build/tests/bench/programs/numeric: LIBS = -lm
build/tests/bench/programs/particles: LIBS = -lfftw3 -lm

build/tests/bench/programs/gradients: tests/bench/programs/gradients.f90
	@mkdir -p $(@D)
	gfortran -O3 -march=x86-64-v3 -o $@ $<

build/tests/bench/programs/shapes: tests/bench/programs/shapes.cpp
	@mkdir -p $(@D)
	$(CXX) -O2 -o $@ $<
endif
