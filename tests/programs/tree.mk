TEST_PROGRAMS += build/tests/programs/family build/tests/programs/family_sanitized
BENCH_PROGRAMS += build/tests/programs/family
TEST_PACKAGES += strace
BENCH_PACKAGES += hyperfine
build/tests/programs/family: LIBS = -pthread

build/tests/programs/family_sanitized: tests/programs/family.c
	@mkdir -p $(@D)
	$(COMPILE) -fsanitize=address -pthread -o $@ $<
