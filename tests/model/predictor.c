// The predictor learns any pattern of period 32, wherever its branch lies and with others in its loop.
#include "../../runtime/exact/model/predictor.h"

#include <stdio.h>
#include <stdlib.h>

enum { TRIALS = 600, TRIPS = 20000, MOST_OTHERS = 3 };

static long misses(uint64_t pc, uint32_t pattern, int others)
{
    static struct predictor predictor;
    long count = 0;
    predictor = (struct predictor){0};
    for (int trip = 0; trip < TRIPS; trip++) {
        count += mispredicts_branch(&predictor, pc, pattern >> trip % 32 & 1);
        for (int other = 1; other <= others; other++)
            count += mispredicts_branch(&predictor, pc + other, true);
    }
    return count;
}

int main(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        srandom(trial);
        uint64_t pc = random();
        uint32_t pattern = random() << 1 ^ random();
        long count = misses(pc, pattern, trial % (MOST_OTHERS + 1));
        if (count >= TRIPS / 100)
            return fprintf(stderr, "trial %d: %ld of %d mispredicted\n", trial, count, TRIPS) > 0;
    }
    return 0;
}
