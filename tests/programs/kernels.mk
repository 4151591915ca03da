TEST_PROGRAMS += build/tests/programs/run_routines
