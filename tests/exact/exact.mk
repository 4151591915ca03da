ifeq ($(ARCH),x86_64)
EXACT_SCENES := $(addprefix build/tests/exact/,signals faults processes rewritten scale)
TEST_PROGRAMS += $(EXACT_SCENES) $(addprefix build/tests/exact/,step bracket processes_static processes_fixed libadd.so libtwice.so)
BENCH_PROGRAMS += build/tests/exact/scale

$(EXACT_SCENES): LIBS = -pthread -ldl
build/tests/exact/bracket: LIBS = -lm
build/tests/exact/processes_static: FLAGS = -static -DIS_STATIC
build/tests/exact/processes_fixed: FLAGS = -fno-pie -no-pie
build/tests/exact/processes_static build/tests/exact/processes_fixed: tests/exact/processes.c
	@mkdir -p $(@D)
	$(COMPILE) $(FLAGS) -pthread -o $@ $< -ldl

build/tests/exact/libtwice.so: FLAGS = -DIS_TWICE
build/tests/exact/lib%.so: tests/exact/library.c
	@mkdir -p $(@D)
	$(COMPILE) $(FLAGS) -shared -fPIC -o $@ $<
endif
