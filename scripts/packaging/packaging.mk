# `make install`, `make uninstall` and `make deb`.
PREFIX ?= /usr/local
# sh and zsh leave the tilde of PREFIX=~/.local as it is.
at_home = $(if $(filter ~ ~/%,$(firstword $1)),$(HOME)$(patsubst ~%,%,$1),$1)
TREE := $(call at_home,$(DESTDIR))$(call at_home,$(PREFIX))
MANIFEST := share/lupe/installed-files
MODULEFILES := $(addprefix build/share/lupe/modulefiles/,lupe/$(VERSION) lupe-likwid/$(VERSION))
ALL += $(MODULEFILES) build/share/bash-completion/completions/lupe build/share/zsh/site-functions/_lupe
TEST_PROGRAMS += build/share/man/man1/lupe.1
TEST_PACKAGES += groff-base
SYSTEM_PACKAGES += bash-completion clang debootstrap dpkg-dev git likwid lmod tmux zsh

$(MODULEFILES): scripts/packaging/modulefile
build/share/bash-completion/completions/lupe: scripts/packaging/completion.bash
build/share/zsh/site-functions/_lupe: scripts/packaging/completion.zsh
$(MODULEFILES) build/share/bash-completion/completions/lupe build/share/zsh/site-functions/_lupe:
	@install -D -m 644 $< $@

# Not part of `all`, since it runs Lupe, which a cross build cannot.
build/share/man/man1/lupe.1: scripts/packaging/manuals.lua scripts/lupe/usage.lua $(wildcard apps/*.lua) | all
	@rm -rf $(@D) && mkdir -p $(@D)
	@LUPE_PATH= XDG_CONFIG_HOME=/nonexistent $(LUPE) $< $(@D)

.PHONY: install uninstall deb

install: all build/share/man/man1/lupe.1
	@rm -rf build/stage && mkdir -p build/stage/share/doc/lupe/docs
	@cp -R build/bin build/lib build/include build/stage
	@cp -RL build/share build/stage
	@cp --parents README.md LICENSE $(wildcard docs/*.md docs/*.svg docs/examples/*/*.md) build/stage/share/doc/lupe
	@cd build/stage && touch $(MANIFEST) && find * ! -type d | sort >$(MANIFEST) && chmod -R u=rwX,go=rX .
	@[ ! -f "$(TREE)/$(MANIFEST)" ] || $(MAKE) -s uninstall
	@umask 022 && mkdir -p "$(TREE)" && cp -R --remove-destination build/stage/* "$(TREE)"
	@rm -rf build/stage
	@echo "Installed in $(TREE)"

# Removes the files that were installed, and those of Lupe's own folders that are then empty.
uninstall:
	@[ -f "$(TREE)/$(MANIFEST)" ] || { echo "Lupe is not installed in $(TREE)" >&2; exit 1; }
	@cd "$(TREE)" && files=$$(cat $(MANIFEST)) && echo "$$files" | xargs -d '\n' rm -f -- && \
	    echo "$$files" | sed -nE 's,(.*/)?(lupe)/.*,\1\2,p' | sort -u | \
	    while read -r folder; do [ ! -d "$$folder" ] || find "$$folder" -depth -type d -empty -delete; done

deb:
	@.ci/packages $(BUILD_PACKAGES) dpkg-dev
	@rm -rf build/deb
	@$(BUILD) -s install DESTDIR="$(CURDIR)/build/deb/debian/lupe" PREFIX=/usr >/dev/null
	@scripts/packaging/deb $(VERSION) build/deb "$$($(CC) -print-multiarch)"
