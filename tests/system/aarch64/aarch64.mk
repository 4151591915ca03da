# Lupe for AArch64, in the root file system of an emulated machine. tests/system/qemu.lua asks for it.
SYSTEM_PACKAGES += qemu-system-arm gcc-aarch64-linux-gnu libc6-dev-arm64-cross cpio
GUEST := build/aarch64
GUEST_CC := aarch64-linux-gnu-gcc
GUEST_DEBIAN := $(CURDIR)/$(GUEST)/debian
GUEST_LIBS := $(GUEST_DEBIAN)/usr/lib/aarch64-linux-gnu
GUEST_PARTS := links build/bin/lupe build/lib/lua/5.1/lupe/core/topology.so build/lib/lupe/liblupe-pin.so \
    build/lib/lupe/lupe-known

$(GUEST)/debian/kernel:
	tests/system/aarch64/fetch $(@D)

.PHONY: aarch64-guest
aarch64-guest: $(GUEST)/debian/kernel
	rm -rf $(GUEST)/root
	mkdir -p $(GUEST)/source $(addprefix $(GUEST)/root/,proc sys dev lib) && mkdir -m 1777 $(GUEST)/root/tmp
	cp -Rpu Makefile runtime bindings scripts groups apps docs tests $(GUEST)/source
	$(MAKE) -C $(GUEST)/source $(GUEST_PARTS) CC=$(GUEST_CC) \
	    CPPFLAGS="-idirafter $(GUEST_DEBIAN)/usr/include -idirafter $(GUEST_DEBIAN)/usr/include/aarch64-linux-gnu" \
	    LDFLAGS="-L$(GUEST_LIBS) -Wl,-rpath-link,$(GUEST_LIBS)"
	mkdir $(GUEST)/root/lupe && cp -RLp $(addprefix $(GUEST)/source/build/,bin lib share) $(GUEST)/root/lupe
	cp -L $(addprefix /usr/aarch64-linux-gnu/lib/,ld-linux-aarch64.so.1 libc.so.6 libm.so.6 libgcc_s.so.1) \
	    $(GUEST_LIBS)/libhwloc.so.15 $(GUEST_LIBS)/libudev.so.1 $(GUEST)/root/lib
	$(GUEST_CC) $(BASE_CFLAGS) -O2 -o $(GUEST)/root/init tests/system/aarch64/init.c
	$(GUEST_CC) $(BASE_CFLAGS) -O2 -o $(GUEST)/root/loop tests/system/aarch64/loop.c
	cp tests/system/aarch64/guest.lua $(GUEST)/root
	cd $(GUEST)/root && chmod -R a+rX . && find . | cpio --quiet -o -H newc -R 0:0 >../initrd
