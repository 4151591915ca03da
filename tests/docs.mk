TEST_PROGRAMS += build/tests/programs/triad

build/tests/programs/triad: scripts/examples/triad.c
	@mkdir -p $(@D)
	$(COMPILE) $(LDFLAGS) -o $@ $<
