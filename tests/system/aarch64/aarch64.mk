# The whole of Lupe for AArch64, in the root file system of an emulated machine. tests/support/aarch64.lua asks for it.
SYSTEM_PACKAGES += qemu-system-arm gcc-aarch64-linux-gnu libc6-dev-arm64-cross cpio
GUEST := build/aarch64
GUEST_DEBIAN := $(CURDIR)/$(GUEST)/debian
GUEST_CC := aarch64-linux-gnu-gcc --sysroot=$(GUEST_DEBIAN) -isystem=/usr/include/aarch64-linux-gnu -isystem=/usr/include
GUEST_PACKAGES = $(filter-out gcc pkgconf libzydis-dev libopenblas0,$(BUILD_PACKAGES)) libgomp1 libstdc++6 binutils busybox

$(GUEST)/debian/kernel: tests/system/aarch64/fetch tests/system/aarch64/aarch64.mk
	rm -rf $(@D) && $< $(@D) $(GUEST_PACKAGES) && touch $@

.PHONY: aarch64-guest
aarch64-guest: $(GUEST)/debian/kernel
	rm -rf $(GUEST)/root
	mkdir -p $(GUEST)/source $(addprefix $(GUEST)/root/,proc sys dev lupe) && mkdir -m 1777 $(GUEST)/root/tmp
	cp -Rpu Makefile runtime bindings scripts groups apps docs tests $(GUEST)/source
	PKG_CONFIG_SYSROOT_DIR=$(GUEST_DEBIAN) PKG_CONFIG_LIBDIR=$(GUEST_DEBIAN)/usr/lib/aarch64-linux-gnu/pkgconfig \
	    $(MAKE) -C $(GUEST)/source all CC="$(GUEST_CC)" LIBRARY_FOLDERS=
	cp -Rp $(addprefix $(GUEST)/source/build/,bin lib) $(GUEST)/root/lupe
	cp -RLp $(GUEST)/source/build/share $(GUEST)/root/lupe
	tar -c -C $(GUEST_DEBIAN) --exclude='*.a' --exclude=include --exclude=gconv bin lib usr | tar -x -C $(GUEST)/root
	for name in sh sleep true grep cat; do ln -s busybox $(GUEST)/root/bin/$$name; done
	$(GUEST_CC) $(BASE_CFLAGS) -O2 -o $(GUEST)/root/init tests/system/aarch64/init.c
	$(GUEST_CC) $(BASE_CFLAGS) -O2 -o $(GUEST)/root/loop tests/system/aarch64/loop.c
	$(GUEST_CC) $(BASE_CFLAGS) -O2 -o $(GUEST)/root/marked tests/system/aarch64/marked.c -fopenmp -DLIKWID_PERFMON \
	    -I$(GUEST)/source/build/lib/lupe/likwid/include $(GUEST)/root/lupe/lib/lupe/likwid/lib/liblikwid.a
	cp tests/system/aarch64/*.lua scripts/packaging/manuals.lua $(GUEST)/root
	cd $(GUEST)/root && chmod -R a+rX . && find . | cpio --quiet -o -H newc -R 0:0 >../initrd
