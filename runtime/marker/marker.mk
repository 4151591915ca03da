# liblupe, and the same code as LIKWID's library in the drop-in tree. lupe.core has the markers too.
MARKER := $(wildcard runtime/marker/*.c)
LIKWID_TREE := build/lib/lupe/likwid
LIKWID_VERSION := 5.5.1
MARKER_OBJECTS := $(patsubst %.c,build/obj/%.o,$(MARKER) runtime/draft.c runtime/home.c bindings/library/markers.c)
HOSTED_OBJECTS := $(patsubst %.c,build/obj/%.o,runtime/home.c bindings/library/hosted.c bindings/library/lupe.c)
PERFMON_OBJECTS := $(patsubst %.c,build/obj/%.o,runtime/affinity.c $(wildcard bindings/library/likwid/*.c))
# A binary asks for the minor version that it was linked with.
LIKWID_LINKS := $(addprefix $(LIKWID_TREE)/lib/liblikwid.so,.4 .4.3 .5.0 .5.1 .5.2 .5.3 .5.4 .5.5) $(LIKWID_TREE)/lib/liblikwid.so
library_files = $(addprefix $(1)/lib/,lib$(2).a pkgconfig/$(2).pc cmake/$(2)/$(2)-config.cmake cmake/$(2)/$(2)-config-version.cmake)

ALL += build/lib/liblupe.so $(LIKWID_LINKS) $(call library_files,build,lupe) $(call library_files,$(LIKWID_TREE),likwid) \
    $(patsubst bindings/%,build/%,$(wildcard bindings/include/*.h)) \
    $(patsubst bindings/include/likwid/%,$(LIKWID_TREE)/include/%,$(wildcard bindings/include/likwid/*)) \
    $(if $(shell command -v gfortran),$(LIKWID_TREE)/include/likwid.mod)

# The Lua state behind lupe.h, which the libraries load on first use. Its Lua stays out of the program's sight, so the
# modules that need Lua's symbols are linked to it.
ALL += build/lib/lupe/liblupe-host.so
HOST_MODULES := topology pfm
HOST_CJSON = $(wildcard $(shell $(CC) -print-file-name=liblua5.1-cjson.so.0))
.SECONDEXPANSION:
build/lib/lupe/liblupe-host.so: build/obj/bindings/host/host.o build/obj/bindings/launcher/tree.o $$(CORE) \
    | $(HOST_MODULES:%=build/lib/lua/5.1/lupe/core/%.so)
	$(CC) $(LDFLAGS) -shared -o $@ $^ -Wl,--no-as-needed,-rpath,'$$ORIGIN/../lua/5.1/lupe/core' \
	    -Lbuild/lib/lua/5.1/lupe/core $(HOST_MODULES:%=-l:%.so) $(HOST_CJSON) -lluajit-5.1 -ldl

# The compiler must not turn the markers' loops into calls of libc, which the translator would count.
$(addprefix build/obj/runtime/marker/,span.o sampling.o): BASE_CFLAGS += -fno-builtin -fno-stack-protector

# Threads and forks call back into the library, so it is never unloaded.
build/lib/liblupe.so.0: $(MARKER_OBJECTS) $(HOSTED_OBJECTS)
$(LIKWID_TREE)/lib/liblikwid.so.5: $(MARKER_OBJECTS) $(HOSTED_OBJECTS) $(PERFMON_OBJECTS)
build/lib/liblupe.so.0 $(LIKWID_TREE)/lib/liblikwid.so.5:
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -shared -Wl,-soname,$(@F),-z,nodelete,-z,now -o $@ $^ -pthread -ldl

build/lib/liblupe.so: | build/lib/liblupe.so.0
	@ln -sf liblupe.so.0 $@

$(LIKWID_LINKS): | $(LIKWID_TREE)/lib/liblikwid.so.5
	@ln -sf liblikwid.so.5 $@

# Each member of an archive is one object, whose inner names cannot collide with the program's. The markers are a
# member by themselves, so that a program takes the rest only if it calls it.
build/obj/markers.member.o: $(MARKER_OBJECTS)
build/obj/lupe.member.o: $(HOSTED_OBJECTS)
build/obj/likwid.member.o: $(HOSTED_OBJECTS) $(PERFMON_OBJECTS) build/obj/runtime/marker/board.o
$(patsubst %,build/obj/%.member.o,markers lupe likwid):
	$(CC) -r -nostdlib -o $@ $^ && $$($(CC) -print-prog-name=objcopy) --localize-hidden $@

build/lib/liblupe.a: build/obj/markers.member.o build/obj/lupe.member.o
$(LIKWID_TREE)/lib/liblikwid.a: build/obj/markers.member.o build/obj/likwid.member.o
build/lib/liblupe.a $(LIKWID_TREE)/lib/liblikwid.a:
	@mkdir -p $(@D)
	@rm -f $@ && $(AR) rcs $@ $^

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
