TEST_PROGRAMS += build/tests/programs/run_routines build/tests/programs/slow_cycles

build/tests/programs/slow_cycles: FLAGS = -shared -fPIC
