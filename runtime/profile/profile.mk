# Reading a profile needs libdw, and the C++ runtime for its demangler.
SEPARATE += profile
profile_LIBS := -ldw -lelf -lz -l:libstdc++.so.6
BUILD_PACKAGES += libdw-dev zlib1g-dev
build/lib/lua/5.1/lupe/core/profile.so: $(patsubst %.c,build/obj/%.o,$(wildcard runtime/profile/*.c) \
    runtime/ledger.c runtime/tally.c bindings/tally.c)
