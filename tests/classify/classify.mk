ifeq ($(ARCH),x86_64)
C_TESTS += build/tests/classify/main
TEST_PACKAGES += libzydis-dev
LINT_PACKAGES += libzydis-dev

build/tests/classify/main: $(wildcard tests/classify/*.[chS]) $(addprefix runtime/exact/,classify.c classify.h operations.c operations.h kinds.h)
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) -I. $(LDFLAGS) -o $@ $(filter %.c %.S,$^) -lZydis
endif
