// Which CPUs a thread may run on. Functions that return int give 0 or a negative errno.
#pragma once

#include <sched.h>
#include <stddef.h>
#include <sys/types.h>

// Linux's largest NR_CPUS. A mask of this size is one kilobyte, and needs no allocation after fork.
enum { AFFINITY_MAX_CPUS = 8192 };

struct affinity {
    cpu_set_t bits[AFFINITY_MAX_CPUS / CPU_SETSIZE];
};

int affinity_of_list(struct affinity *mask, const int *cpus, size_t count);
int affinity_has(const struct affinity *mask, int cpu);

// Thread 0 is the caller.
int affinity_get(pid_t thread, struct affinity *mask);
int affinity_set(pid_t thread, const struct affinity *mask);
