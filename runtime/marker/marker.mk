# liblupe, and the same code as LIKWID's library in the drop-in tree. lupe.core has the markers too.
MARKER := $(wildcard runtime/marker/*.c)
LIKWID_TREE := build/lib/lupe/likwid
LIKWID_VERSION := 5.5.1
LUPE_OBJECTS := $(patsubst %.c,build/obj/%.o,$(MARKER) runtime/home.c $(wildcard bindings/library/*.c))
LIKWID_OBJECTS := $(LUPE_OBJECTS) $(patsubst %.c,build/obj/%.o,$(wildcard bindings/library/likwid/*.c))
# A binary asks for the minor version that it was linked with.
LIKWID_LINKS := $(addprefix $(LIKWID_TREE)/lib/liblikwid.so,.4 .4.3 .5.0 .5.1 .5.2 .5.3 .5.4 .5.5) $(LIKWID_TREE)/lib/liblikwid.so
library_files = $(addprefix $(1)/lib/,lib$(2).a pkgconfig/$(2).pc cmake/$(2)/$(2)-config.cmake cmake/$(2)/$(2)-config-version.cmake)

ALL += build/lib/liblupe.so $(LIKWID_LINKS) $(call library_files,build,lupe) $(call library_files,$(LIKWID_TREE),likwid) \
    $(patsubst bindings/%,build/%,$(wildcard bindings/include/*.h)) \
    $(patsubst bindings/include/likwid/%,$(LIKWID_TREE)/include/%,$(wildcard bindings/include/likwid/*)) \
    $(if $(shell command -v gfortran),$(LIKWID_TREE)/include/likwid.mod)

# The compiler must not turn the markers' loops into calls of libc, which the translator would count.
$(addprefix build/obj/runtime/marker/,span.o sampling.o): BASE_CFLAGS += -fno-builtin -fno-stack-protector

# Threads and forks call back into the library, so it is never unloaded.
build/lib/liblupe.so.0: $(LUPE_OBJECTS)
$(LIKWID_TREE)/lib/liblikwid.so.5: $(LIKWID_OBJECTS)
build/lib/liblupe.so.0 $(LIKWID_TREE)/lib/liblikwid.so.5:
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -shared -Wl,-soname,$(@F),-z,nodelete,-z,now -o $@ $^ -pthread -ldl

build/lib/liblupe.so: | build/lib/liblupe.so.0
	@ln -sf liblupe.so.0 $@

$(LIKWID_LINKS): | $(LIKWID_TREE)/lib/liblikwid.so.5
	@ln -sf liblikwid.so.5 $@

# One object, whose inner names cannot collide with the program's.
build/lib/liblupe.a: $(LUPE_OBJECTS)
$(LIKWID_TREE)/lib/liblikwid.a: $(LIKWID_OBJECTS)
build/lib/liblupe.a $(LIKWID_TREE)/lib/liblikwid.a:
	@mkdir -p $(@D)
	$(CC) -r -nostdlib -o build/obj/$(@F).o $^
	@objcopy --localize-hidden build/obj/$(@F).o
	@rm -f $@ && $(AR) rcs $@ build/obj/$(@F).o

define describe_library
$(1)/lib/pkgconfig/$(2).pc: bindings/library/library.pc.in
$(1)/lib/cmake/$(2)/$(2)-config.cmake: bindings/library/config.cmake.in
$(1)/lib/cmake/$(2)/$(2)-config-version.cmake: bindings/library/config-version.cmake.in
$(filter-out %.a,$(call library_files,$(1),$(2))):
	@mkdir -p $$(@D)
	@sed -e 's/@NAME@/$(2)/g' -e 's/@VERSION@/$(3)/g' $$^ >$$@
endef
$(eval $(call describe_library,build,lupe,$(VERSION)))
$(eval $(call describe_library,$(LIKWID_TREE),likwid,$(LIKWID_VERSION)))

build/include/%.h: bindings/include/%.h
	@install -D -m 644 $< $@

$(LIKWID_TREE)/include/%: bindings/include/likwid/%
	@install -D -m 644 $< $@

$(LIKWID_TREE)/include/likwid.mod: bindings/include/likwid/likwid.f90
	@mkdir -p $(@D)
	gfortran -fsyntax-only -J $(@D) $< && touch $@
