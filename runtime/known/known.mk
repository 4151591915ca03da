ALL += build/lib/lupe/lupe-known

build/lib/lupe/lupe-known: runtime/known/known.c
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $<
