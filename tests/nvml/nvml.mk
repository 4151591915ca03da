TEST_PROGRAMS += build/tests/nvml/libnvidia-ml.so.1

build/tests/nvml/libnvidia-ml.so.1: tests/nvml/stub.c
	@mkdir -p $(@D)
	$(COMPILE) -shared -fPIC $(LDFLAGS) -o $@ $<
