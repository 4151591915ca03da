// The reads of tests/bench/counters.lua from C. Prints the seconds that one takes.
#include "runtime/clock.h"
#include "runtime/counter.h"
#include "runtime/process.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long reads = strtol(argv[2], NULL, 10);
    struct counter_request request = {.type = PERF_TYPE_SOFTWARE,
                                      .config = {PERF_COUNT_SW_TASK_CLOCK},
                                      .cpu = -1,
                                      .inherit = true,
                                      .whole_group = true,
                                      .user_only = true};
    int counter = strcmp(argv[1], "perf") == 0 ? counter_open(&request) : -1;
    struct counter_group_reading reading;
    struct process_usage usage;
    int64_t start = clock_nanoseconds(CLOCK_MONOTONIC);
    for (long i = 0; i < reads; i++)
        if (counter >= 0)
            counter_read_group(counter, &reading);
        else
            process_own_usage(&usage);
    printf("%g\n", (double)(clock_nanoseconds(CLOCK_MONOTONIC) - start) / 1e9 / (double)reads);
    return 0;
}
