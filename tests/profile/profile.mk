# The specs know these programs' machine code, so the user's CFLAGS do not apply.
PROFILED := $(addprefix build/tests/profile/,kernels kernels_O0 kernels_clang kernels_split kernels_stripped \
    kernels_static kernels_linked flows lives relay libfirst.so libsecond.so shapes \
    shapes_clang waves)
ifeq ($(ARCH),x86_64)
TEST_PROGRAMS += $(PROFILED)
endif
TEST_PACKAGES += clang g++ gfortran valgrind
BENCH_PACKAGES += valgrind
PROFILED_FLAGS = $(BASE_CFLAGS) -O2 -g -fno-tree-vectorize

$(PROFILED): | build/tests/profile
build/tests/profile:
	@mkdir -p $@

build/tests/profile/kernels: tests/profile/kernels.c
	$(CC) $(PROFILED_FLAGS) -o $@ $<
build/tests/profile/kernels_O0: tests/profile/kernels.c
	$(CC) $(PROFILED_FLAGS) -O0 -no-pie -gdwarf-4 -o $@ $<
build/tests/profile/kernels_clang: tests/profile/kernels.c
	clang $(PROFILED_FLAGS) -fno-unroll-loops -fno-slp-vectorize -o $@ $<
build/tests/profile/kernels_split: tests/profile/kernels.c
	$(CC) $(PROFILED_FLAGS) -gsplit-dwarf -o $@ $<
build/tests/profile/kernels_stripped: build/tests/profile/kernels
	strip -o $@ $<
build/tests/profile/kernels_static: tests/profile/kernels.c
	$(CC) $(PROFILED_FLAGS) -static -s -o $@ $<
build/tests/profile/kernels_linked: build/tests/profile/kernels
	objcopy --only-keep-debug $< $@.debug && objcopy --strip-all --add-gnu-debuglink=$@.debug $< $@
build/tests/profile/flows: tests/profile/flows.S
	$(CC) -nostdlib -static -o $@ $<
build/tests/profile/relay: tests/profile/relay.c
	$(CC) $(PROFILED_FLAGS) -static -s -o $@ $<
build/tests/profile/lives: tests/profile/lives.c
	$(CC) $(PROFILED_FLAGS) -I. -fno-ipa-icf -fopenmp -o $@ $< -ldl
build/tests/profile/lib%.so: tests/profile/plugin.c
	$(CC) $(PROFILED_FLAGS) -shared -fPIC -DWORK=$*_work -o $@ $<
build/tests/profile/shapes: tests/profile/shapes.cpp
	$(CXX) -O2 -g -fno-tree-vectorize -o $@ $<
build/tests/profile/shapes_clang: tests/profile/shapes.cpp
	clang++ -O2 -g -fno-unroll-loops -Wno-unknown-attributes -o $@ $<
build/tests/profile/waves: tests/profile/waves.f90
	gfortran -O1 -g -fno-inline -fopenmp -J $(@D) -o $@ $<
