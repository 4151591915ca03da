ALL += build/lib/lupe/liblupe-pin.so

build/lib/lupe/liblupe-pin.so: build/obj/runtime/pin/pin.o build/obj/runtime/pin/log.o build/obj/runtime/affinity.o
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -shared -o $@ $^ -pthread -ldl

ALL += build/lib/lupe/lupe-pin-trace

build/lib/lupe/lupe-pin-trace: build/obj/runtime/pin/trace.o build/obj/runtime/pin/log.o build/obj/runtime/affinity.o
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -o $@ $^ -pthread
