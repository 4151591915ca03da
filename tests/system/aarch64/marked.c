// Each OpenMP thread runs 2,000,000 instructions in a region, three times.
#include <likwid-marker.h>

int main(void)
{
    LIKWID_MARKER_INIT;
#pragma omp parallel
    for (int call = 0; call < 3; call++) {
        long rounds = 1000000;
        LIKWID_MARKER_START("loop");
#ifdef __aarch64__
        __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(rounds) : : "cc");
#endif
        LIKWID_MARKER_STOP("loop");
        (void)rounds;
    }
    LIKWID_MARKER_CLOSE;
    return 0;
}
