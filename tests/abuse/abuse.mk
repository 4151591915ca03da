TEST_PROGRAMS += build/tests/abuse/killer build/tests/abuse/german/de_DE.UTF-8/LC_NUMERIC
TEST_PACKAGES += locales
ifeq ($(shell uname -m),x86_64)
TEST_PROGRAMS += build/tests/abuse/elf
endif
build/tests/abuse/elf: runtime/exact/image.c

build/tests/abuse/german/de_DE.UTF-8/LC_NUMERIC:
	@mkdir -p $(@D)
	localedef -i de_DE -f UTF-8 $(@D)

.PHONY: test-sanitized
test-sanitized:
	@.ci/packages $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@$(BUILD) -s test-programs
	@MAKE="$(BUILD)" tests/abuse/sanitize "$(SEPARATE)" $(ONLY:%=tests/%_spec.lua)
