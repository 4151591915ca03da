BENCH_PACKAGES += linux-perf
BENCH_PROGRAMS += build/tests/bench/counter_read

build/tests/bench/counter_read: $(addprefix build/obj/runtime/,counter.o process.o lineage.o relay.o witness.o affinity.o)
BENCH_PROGRAMS += build/tests/bench/bare_timeline
