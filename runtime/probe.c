#include "probe.h"

#include "affinity.h"
#include "clock.h"

#include <errno.h>

// The addend is a register because recent Intel cores fold additions of constants at no cost.
#if defined(__x86_64__)
#define ADDITION "add %1, %0"
#elif defined(__aarch64__)
#define ADDITION "add %0, %0, %1"
#endif

#ifdef ADDITION
enum { ADDITIONS_PER_PASS = 128, SHORT_PASSES = 32, LONG_PASSES = 512, ROUNDS = 5 };

static int64_t time_chain(int passes)
{
    int64_t start = clock_nanoseconds(CLOCK_MONOTONIC), sum = start;
    for (int i = 0; i < passes; i++)
        __asm__ volatile(".rept 128\n" ADDITION "\n.endr" : "+&r"(sum) : "r"(start));
    return clock_nanoseconds(CLOCK_MONOTONIC) - start;
}

// The best of several rounds drops interruptions, and the difference of two lengths drops the timer's cost.
static int measure(double *hertz)
{
    int64_t shorter = INT64_MAX, longer = INT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t time = time_chain(SHORT_PASSES);
        shorter = time < shorter ? time : shorter;
        time = time_chain(LONG_PASSES);
        longer = time < longer ? time : longer;
    }
    if (shorter <= 0 || longer <= shorter)
        return -ERANGE; // the timer is too coarse
    *hertz = 1e9 * (LONG_PASSES - SHORT_PASSES) * ADDITIONS_PER_PASS / (double)(longer - shorter);
    return 0;
}
#else
static int measure(double *hertz)
{
    (void)hertz;
    return -ENOTSUP;
}
#endif

int probe_clock(int cpu, double *hertz)
{
    if (cpu < 0)
        return measure(hertz);
    struct affinity before, there;
    int status = affinity_get(0, &before);
    if (status == 0)
        status = affinity_of_list(&there, &cpu, 1);
    if (status == 0)
        status = affinity_set(0, &there);
    if (status < 0)
        return status;
    status = measure(hertz);
    affinity_set(0, &before);
    return status;
}
