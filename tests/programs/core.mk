TEST_PROGRAMS += $(addprefix build/tests/programs/,await_wakeups deny_perf typist inherited os_load signal_echo \
    where_threads where_threads_static where_gomp where_gomp_static where_llvm libwhere_gomp.so where_late)
TEST_PACKAGES += libomp-dev
LINT_PACKAGES += libomp-dev
LLVM_OPENMP = $(firstword $(wildcard /usr/lib/llvm-*/lib/libomp.so) -lomp)

$(addprefix build/tests/programs/,os_load where_threads): LIBS = -pthread
build/tests/programs/where_late: LIBS = -ldl

build/tests/programs/where_threads_static: tests/programs/where_threads.c
	@mkdir -p $(@D)
	$(COMPILE) -static -pthread -o $@ $<

build/tests/programs/where_openmp.o: tests/programs/where_openmp.c
	@mkdir -p $(@D)
	$(COMPILE) -fopenmp -fPIC -c -o $@ $<

# The static libgomp warns of a dlopen that only offloading would call.
build/tests/programs/where_gomp_static: LIBS = -fopenmp -static 2>/dev/null
build/tests/programs/where_gomp: LIBS = -fopenmp
build/tests/programs/libwhere_gomp.so: LIBS = -fopenmp -shared
build/tests/programs/where_llvm: LIBS = $(LLVM_OPENMP) -Wl,-rpath,$(dir $(LLVM_OPENMP))
$(addprefix build/tests/programs/,where_gomp where_gomp_static where_llvm libwhere_gomp.so): build/tests/programs/where_openmp.o
	$(CC) -o $@ $< $(LIBS)
