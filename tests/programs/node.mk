TEST_PROGRAMS += build/tests/programs/where_cxx
TEST_PACKAGES += g++
BENCH_PACKAGES += hwloc likwid

build/tests/programs/where_cxx: tests/programs/where_cxx.cpp tests/programs/where.h
	@mkdir -p $(@D)
	$(CXX) -Wall -Wextra -pthread -o $@ $<
