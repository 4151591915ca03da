// One perf event. Functions that return int give a negative errno on failure.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { COUNTER_MAX_GROUP = 64 };

struct counter_request {
    uint32_t type;
    uint64_t config[3];
    pid_t pid;         // 0 is the calling thread, -1 whatever runs on `cpu`
    int cpu;           // -1 is any
    const int *leader; // the group to join, which then decides when it counts
    bool inherit;      // also count the threads and processes that start later
    bool on_exec;      // begin at the task's next exec, not at once
    bool stopped;      // begin at counter_enable
    bool user_only;    // leave out the kernel and the hypervisor
    bool kernel_only;  // leave out user mode
    bool whole_group;  // to be read by counter_read_group
    bool by_thread;    // write a record when a thread ends
};

struct counter_reading {
    uint64_t value;
    uint64_t enabled, running; // nanoseconds
};

struct counter_group_reading {
    uint64_t count, enabled, running;
    uint64_t values[COUNTER_MAX_GROUP];
};

// The buffer into which the kernel writes what each thread counted.
struct counter_ring {
    void *mapping;
    size_t size;
};

struct counter_thread {
    uint32_t pid, tid;
    struct counter_reading reading;
};

// Returns a descriptor, which close() ends.
int counter_open(const struct counter_request *request);
int counter_enable(int counter, bool on);
int counter_read(int counter, struct counter_reading *reading);
int counter_read_group(int leader, struct counter_group_reading *reading);

// `pages` is a power of two.
int counter_map(int counter, size_t pages, struct counter_ring *ring);
void counter_unmap(struct counter_ring *ring);

// Whether this kernel writes those records at all. Debian's 6.1 accepts the request and writes none.
bool counter_records_threads(void);

// Takes the next ended thread: 1, 0 if there is none, or -ENOBUFS if the kernel may have dropped some.
int counter_next_thread(struct counter_ring *ring, struct counter_thread *thread);
