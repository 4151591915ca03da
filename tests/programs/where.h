#pragma once

#include <sched.h>
#include <stdio.h>

// Prints the CPUs that the calling thread may run on, as in "0+1 ".
static void print_own_cpus(void)
{
    cpu_set_t mask;
    sched_getaffinity(0, sizeof mask, &mask);
    for (int cpu = 0, left = CPU_COUNT(&mask); left > 0; cpu++)
        if (CPU_ISSET(cpu, &mask))
            printf("%d%c", cpu, --left > 0 ? '+' : ' ');
}
