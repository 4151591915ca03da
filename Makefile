# `make` builds into build/, which mirrors the installed tree. `make demo`, `make test`, `make bench` and
# `make lint` first install the Debian packages that they lack.
VERSION := 0.1.0
CFLAGS ?= -O2 -g
BASE_CFLAGS := -std=c11 -D_GNU_SOURCE -Wall -Wextra
# Libraries outside the system's folders are found through pkg-config, and again at run time.
LIBRARIES := luajit hwloc readline libdw
override CPPFLAGS += $(patsubst -I%,-isystem%,$(shell pkg-config --cflags-only-I $(LIBRARIES) 2>/dev/null || true))
LIBRARY_FOLDERS := $(patsubst -L%,%,$(shell pkg-config --libs-only-L $(LIBRARIES) 2>/dev/null || true))
override LDFLAGS += $(foreach folder,$(LIBRARY_FOLDERS),-L$(folder) -Xlinker -rpath=$(folder))
COMPILE = $(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LUPE := build/bin/lupe
# On a fresh machine this is read before the compiler is installed.
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:

# Every *.mk under runtime/, scripts/, tests/ and docs/examples/ is included below, and may append to these.
ALL :=            # built by `make`
TEST_PROGRAMS :=  # built for the specs
C_TESTS :=        # built and run by `make test`: status 0 passes, 77 skips
BENCH_PROGRAMS := # built for `make bench`
BUILD_PACKAGES := gcc libc6-dev pkgconf luajit libluajit-5.1-dev libhwloc-dev libreadline-dev lua-cjson
TEST_PACKAGES := lua-busted
BENCH_PACKAGES :=
LINT_PACKAGES := clang-format clang-tidy lua-check
TIDY_FLAGS :=     # further compiler flags that clang-tidy needs, such as include folders

# A primitive that needs a costly library is a shared object of its own, which lupe.core loads on first use.
# It is made of bindings/NAME.c and runtime/NAME.c, and linked with NAME_LIBS.
SEPARATE := topology readline
topology_LIBS := -lhwloc
readline_LIBS := -lreadline

include $(sort $(shell find runtime scripts tests docs -name '*.mk'))

objects = $(patsubst %.c,build/obj/%.o,$(1))
CORE := $(call objects,$(filter-out $(addprefix %/,$(SEPARATE:=.c)),$(wildcard runtime/*.c bindings/*.c)) $(MARKER))
MODULES := build/lib/lua/5.1/lupe
BYTECODE := $(patsubst scripts/%.lua,build/lib/lupe/bytecode/%.luac,$(shell find scripts/lupe -name '*.lua'))
ALL += $(LUPE) $(MODULES)/core.so $(SEPARATE:%=$(MODULES)/core/%.so) $(BYTECODE)

.PHONY: all links demo test test-programs bench bench-programs lint format clean
all: $(ALL) links

build/obj/runtime/%.o: runtime/%.c
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -fvisibility=hidden -c $< -o $@

build/obj/bindings/%.o: bindings/%.c
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -fvisibility=hidden -I. -DLUPE_VERSION='"$(VERSION)"' -c $< -o $@

# LuaJIT and its unwinder are linked in, since each shared library adds to every start.
$(LUPE): $(call objects,$(wildcard bindings/launcher/*.c)) $(CORE)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -o $@ $^ -Wl,-E -static-libgcc -l:libluajit-5.1.a -lm -ldl

$(MODULES)/core.so: $(CORE)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -shared -o $@ $^ -ldl

.SECONDEXPANSION:
$(SEPARATE:%=$(MODULES)/core/%.so): $(MODULES)/core/%.so: $$(call objects,$$(wildcard bindings/$$*.c runtime/$$*.c))
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -shared -o $@ $^ $($*_LIBS)

# The launcher takes a module's bytecode only while the text before it is that of the source.
build/lib/lupe/bytecode/%.luac: scripts/%.lua
	@mkdir -p $(@D)
	@cd scripts && { cat $*.lua && luajit -b -g -t raw $*.lua -; } >../$@

# Links, so that an edited script takes effect with no build.
link = [ "$$(readlink $(2))" = "$(CURDIR)/$(1)" ] || { mkdir -p $(dir $(2)) && ln -sfn "$(CURDIR)/$(1)" $(2); }
links:
	@$(call link,scripts/lupe,build/share/lua/5.1/lupe)
	@$(call link,apps,build/share/lupe/apps)
	@$(call link,groups,build/share/lupe/groups)
	@$(call link,scripts/kernels,build/share/lupe/kernels)
	@$(call link,scripts/examples,build/share/lupe/examples/scripts)
	@$(call link,bindings/annotations,build/share/lupe/annotations)

# tests/X.c becomes build/tests/X. Set FLAGS and LIBS for a target that needs more.
build/tests/%: tests/%.c
	@mkdir -p $(@D)
	$(COMPILE) -I. $(FLAGS) $(LDFLAGS) -o $@ $(filter %.c %.o,$^) $(LIBS)

test-programs: all $(TEST_PROGRAMS) $(C_TESTS)
bench-programs: all $(BENCH_PROGRAMS)
BUILD = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

demo:
	@.ci/packages $(BUILD_PACKAGES)
	@$(BUILD) -s all
	$(LUPE) perfctr -g FLOPS_DP build/share/lupe/examples/matrix/matrix -k 5 -n 2048

# `make test ONLY=cpus` runs tests/cpus_spec.lua alone, and `make bench ONLY=startup` tests/bench/startup.lua.
test:
	@.ci/packages $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@$(BUILD) -s test-programs
	@LUPE_C_TESTS="$(strip $(C_TESTS))" luajit "$$(command -v busted)" $(ONLY:%=tests/%_spec.lua)

bench:
	@.ci/packages $(BUILD_PACKAGES) $(BENCH_PACKAGES)
	@$(BUILD) -s bench-programs
	@mkdir -p build/figures; status=0; for file in $(if $(ONLY),$(ONLY:%=tests/bench/%.lua),$(wildcard tests/bench/*.lua)); do \
	    echo "== $$file"; rows=build/figures/$$(basename $$file .lua); rm -f $$rows; \
	    FIGURES=$$rows LUA_PATH="tests/?.lua;tests/?/init.lua;;" $(LUPE) $$file || status=1; done; exit $$status
	$(if $(ONLY),,$(LUPE) docs/performance.lua)

lint format:
	@.ci/packages $(BUILD_PACKAGES) $(LINT_PACKAGES)
	@$(BUILD) -s all
	@.ci/lint $@ $(BASE_CFLAGS) -I. $(CPPFLAGS) -DLUPE_VERSION='""' $(TIDY_FLAGS)

clean:
	rm -rf build

-include $(shell find build/obj build/tests -name '*.d' 2>/dev/null)
