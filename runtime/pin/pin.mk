ALL += build/lib/lupe/liblupe-pin.so

build/lib/lupe/liblupe-pin.so: build/obj/runtime/pin/pin.o build/obj/runtime/affinity.o
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -shared -o $@ $^ -pthread -ldl
