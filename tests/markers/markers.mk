TEST_PROGRAMS += build/tests/markers/cases build/tests/markers/cases_static
TEST_PACKAGES += gfortran g++ cmake
TIDY_FLAGS += -Ibindings/include -Ibindings/include/likwid
MARKED_FLAGS := -Ibindings/include/likwid -pthread
MARKED_LIBS := -Lbuild/lib/lupe/likwid/lib -Wl,-rpath,$(CURDIR)/build/lib/lupe/likwid/lib -llikwid

build/tests/markers/cases: FLAGS = $(MARKED_FLAGS)
build/tests/markers/cases: LIBS = $(MARKED_LIBS)
build/tests/markers/cases: | build/lib/lupe/likwid/lib/liblikwid.so

build/tests/markers/cases_static: tests/markers/cases.c build/lib/lupe/likwid/lib/liblikwid.a
	@mkdir -p $(@D)
	$(COMPILE) $(MARKED_FLAGS) -static -o $@ $(filter %.c %.a,$^)
