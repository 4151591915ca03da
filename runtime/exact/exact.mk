# The translator: a program without libc or a dynamic loader, which links itself to Zydis at this path.
ifeq ($(ARCH),x86_64)
ALL += build/lib/lupe/lupe-exact
BUILD_PACKAGES += libzydis-dev
ZYDIS = $(realpath $(firstword $(wildcard $(patsubst -L%,%/libZydis.so,$(filter -L%,$(LDFLAGS))) $(shell $(CC) -print-file-name=libZydis.so))))
ZYDIS_SONAME = $(shell objdump -p $(ZYDIS) | awk '$$1 == "SONAME" { print $$2 }')
EXACT_DEFINES = -DDECODER_PATH='"$(dir $(ZYDIS))$(ZYDIS_SONAME)"'
TIDY_FLAGS += -DDECODER_PATH='""' -msse4.1

# The program's vector registers and thread pointer stay in place while the translator runs.
EXACT_CFLAGS = -fPIE -fvisibility=hidden -mgeneral-regs-only -mpopcnt -fno-stack-protector -fcf-protection=none \
    -fno-sanitize=all -fno-strict-aliasing -U_FORTIFY_SOURCE -fno-asynchronous-unwind-tables -flto=auto
EXACT_OBJECTS := $(patsubst runtime/%,build/obj/translator/%.o,$(wildcard runtime/exact/*.[cS] runtime/exact/model/*.c) runtime/ledger.c)

build/obj/translator/%.o: runtime/%
	@mkdir -p $(@D)
	$(COMPILE) $(EXACT_CFLAGS) $(EXACT_DEFINES) -c $< -o $@

# Only the player of the model's log has vector registers, which its caller saves.
build/obj/translator/exact/model/play.c.o build/obj/translator/exact/model/hierarchy.c.o: EXACT_CFLAGS += -msse4.1 -mno-avx

# The compiler calls memcpy and its kin on its own, after link-time optimization has dropped what seems unused.
build/obj/translator/exact/system.c.o: EXACT_CFLAGS += -fno-lto

build/lib/lupe/lupe-exact: $(EXACT_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(EXACT_CFLAGS) -nostdlib -pie -Wl,--no-dynamic-linker,-z,now,-z,norelro -o $@ $^ $(ZYDIS)
endif
