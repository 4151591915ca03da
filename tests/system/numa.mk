# Debian's kernel for numa.lua, unpacked and not installed.
SYSTEM_PACKAGES += qemu-system-x86 busybox-static cpio
SYSTEM_PROGRAMS += build/tests/system/vmlinuz

build/tests/system/vmlinuz:
	@rm -rf $@.parts && mkdir -p $@.parts
	cd $@.parts && apt-get download -qq $$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $$2 }')
	dpkg-deb --fsys-tarfile $@.parts/*.deb | tar -xO --wildcards './boot/vmlinuz-*' >$@
	@rm -rf $@.parts
