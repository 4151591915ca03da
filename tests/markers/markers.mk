TEST_PROGRAMS += build/tests/markers/cases build/tests/markers/cases_static
TEST_PACKAGES += gfortran g++ cmake likwid
TIDY_FLAGS += -Ibindings/include -Ibindings/include/likwid
MARKED_FLAGS := -Ibindings/include/likwid -pthread
MARKED_LIBS := -Lbuild/lib/lupe/likwid/lib -Wl,-rpath,$(CURDIR)/build/lib/lupe/likwid/lib -llikwid

build/tests/markers/cases: FLAGS = $(MARKED_FLAGS)
build/tests/markers/cases: LIBS = $(MARKED_LIBS)
build/tests/markers/cases: | build/lib/lupe/likwid/lib/liblikwid.so

build/tests/markers/cases_static: tests/markers/cases.c build/lib/lupe/likwid/lib/liblikwid.a
	@mkdir -p $(@D)
	$(COMPILE) $(MARKED_FLAGS) -static -o $@ $(filter %.c %.a,$^)

TEST_PROGRAMS += $(addprefix build/tests/markers/,collector library library_own_lua)
build/tests/markers/collector build/tests/bench/marker_pair: FLAGS = $(MARKED_FLAGS)
build/tests/markers/collector build/tests/bench/marker_pair: LIBS = $(MARKED_LIBS)
build/tests/markers/collector build/tests/bench/marker_pair: | build/lib/lupe/likwid/lib/liblikwid.so

build/tests/markers/library_own_lua: FLAGS = -DOWN_LUA -rdynamic
build/tests/markers/library build/tests/markers/library_own_lua: tests/markers/library.c | build/lib/liblupe.so
	@mkdir -p $(@D)
	$(COMPILE) $(FLAGS) -Ibindings/include -pthread -o $@ $< -Lbuild/lib -Wl,-rpath,$(CURDIR)/build/lib -llupe

C_TESTS += build/tests/markers/rdpmc
build/tests/markers/rdpmc: build/obj/runtime/marker/sampling.o

BENCH_PROGRAMS += $(addprefix build/tests/bench/marker_pair,_likwid _papi _read) build/tests/bench/marker_pair
BENCH_PACKAGES += likwid libpapi-dev
build/tests/bench/marker_pair_likwid: LIBS = -llikwid
build/tests/bench/marker_pair_papi: LIBS = -DWITH_PAPI -lpapi
build/tests/bench/marker_pair_read: LIBS = -DWITH_READ
$(addprefix build/tests/bench/marker_pair,_likwid _papi _read): tests/bench/marker_pair.c
	@mkdir -p $(@D)
	$(COMPILE) -pthread -o $@ $< $(LIBS)
BENCH_PROGRAMS += build/tests/markers/cases
