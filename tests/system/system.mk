# Tests that need a large outside program. Their names lack _spec, so `make test` passes them by.
SYSTEM_PACKAGES += chromium fonts-dejavu-core

.PHONY: test-system
test-system:
	@.ci/packages $(BUILD_PACKAGES) $(TEST_PACKAGES) $(SYSTEM_PACKAGES)
	@$(BUILD) -s test-programs $(SYSTEM_PROGRAMS)
	@luajit "$$(command -v busted)" $(if $(ONLY),$(ONLY:%=tests/system/%.lua),$(wildcard tests/system/*.lua))
