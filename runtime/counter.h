// One perf event. Functions that return int give a negative errno on failure.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct counter_request {
    uint32_t type;
    uint64_t config;
    pid_t pid;      // 0 is the calling thread, -1 whatever runs on `cpu`
    int cpu;        // -1 is any
    bool inherit;   // also count the threads and processes that start later
    bool on_exec;   // begin at the task's next exec, not at once
    bool user_only; // leave out the kernel and the hypervisor
};

struct counter_reading {
    uint64_t value;
    uint64_t enabled, running; // nanoseconds
};

// Returns a descriptor, which close() ends.
int counter_open(const struct counter_request *request);
int counter_read(int counter, struct counter_reading *reading);
