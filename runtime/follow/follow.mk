# Only `lupe tree` follows processes, so the code stays off the start-up path.
SEPARATE += follow
build/lib/lua/5.1/lupe/core/follow.so: $(patsubst %.c,build/obj/%.o,$(wildcard runtime/follow/*.c))
