TEST_PROGRAMS += build/tests/programs/libwrong_blas.so

build/tests/programs/libwrong_blas.so: tests/programs/wrong_blas.c
	@mkdir -p $(@D)
	$(COMPILE) -shared -fPIC $(LDFLAGS) -o $@ $<
