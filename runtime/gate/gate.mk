# Static, so that nothing that is preloaded into the command acts in it.
ALL += build/lib/lupe/lupe-gate
build/lib/lupe/lupe-gate: runtime/gate/main.c runtime/gate/gate.h
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) -static -s -o $@ $<
