TEST_PROGRAMS += build/tests/kernel/libkernel.so

build/tests/kernel/libkernel.so: $(wildcard tests/kernel/*.[ch])
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CFLAGS) -U_FORTIFY_SOURCE -shared -fPIC -Wl,-Bsymbolic -o $@ $(filter %.c,$^) -ldl
