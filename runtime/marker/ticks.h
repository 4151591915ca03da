// The markers' clock, and the section of their code that the translator does not count.
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

// Code of these two kinds calls nothing of another kind, not even libc, while a translated region is open.
#define UNCOUNTED __attribute__((section("lupe_uncounted"), noinline))
#define INLINED static inline __attribute__((always_inline))

INLINED uint64_t ticks_now(bool by_counter, int *cpu)
{
#ifdef __x86_64__
    enum { CPU_BITS = 0xfff }; // Linux keeps the NUMA node above them
    if (__builtin_expect(by_counter, true)) {
        unsigned place;
        uint64_t ticks = __builtin_ia32_rdtscp(&place);
        *cpu = (int)(place & CPU_BITS);
        return ticks;
    }
#endif
    (void)by_counter;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *cpu = sched_getcpu();
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
