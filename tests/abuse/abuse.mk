TEST_PROGRAMS += build/tests/abuse/killer build/tests/abuse/german/de_DE.UTF-8/LC_NUMERIC
TEST_PACKAGES += locales
ifeq ($(ARCH),x86_64)
TEST_PROGRAMS += build/tests/abuse/elf
endif
build/tests/abuse/elf: runtime/exact/image.c

build/tests/abuse/german/de_DE.UTF-8/LC_NUMERIC:
	@mkdir -p $(@D)
	localedef -i de_DE -f UTF-8 $(@D)

# A trap gives undefined behaviour a report in AddressSanitizer's log.
SANITIZE_address := -fsanitize=address,undefined,float-cast-overflow -fsanitize-undefined-trap-on-error
SANITIZE_thread := -fsanitize=thread
IN_PROGRAM := $(MARKER_OBJECTS) $(addprefix build/obj/runtime/,pin/pin.o pin/log.o affinity.o)
SANITIZED_CASES := $(addprefix build/tests/abuse/cases_,address thread)
$(SANITIZED_CASES): build/tests/abuse/cases_%: tests/markers/cases.c $(IN_PROGRAM)
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) -O1 -g $(SANITIZE_$*) -I. $(MARKED_FLAGS) -DLUPE_VERSION='""' -o $@ $< $(IN_PROGRAM:build/obj/%.o=%.c) -ldl

.PHONY: test-sanitized
test-sanitized:
	@.ci/packages $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@$(BUILD) -s test-programs $(SANITIZED_CASES)
	@MAKE="$(BUILD)" SANITIZE="$(SANITIZE_address)" tests/abuse/sanitize "$(SEPARATE)" $(ONLY:%=tests/%_spec.lua)
