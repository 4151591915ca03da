BENCH_PACKAGES += linux-perf
