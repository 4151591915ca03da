// A stand-in for the kernel's perf_event, preloaded into Lupe. It reads the machine under $LUPE_SYSROOT,
// refuses what Linux refuses, and replays a workload. tests/support/kernel.lua writes its files:
//
//     /workload   lines of `counters PMU N`, `rate PMU CONFIG PER_MS` and `task TID CPU MS`
//     /opened     one line for each event that was asked for, written here
//
// Task 0 is the main thread, and a negative one is another program. The workload runs once before each read.
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_CPUS = 512, MAX_DESCRIPTORS = 1 << 15, MAX_MEMBERS = 64 };

struct pmu {
    char name[64];
    uint32_t type;
    int counters;
    bool core, shared, listed;
    bool cpus[MAX_CPUS]; // those of its kind if `listed`, or its cpumask if `shared`
};

struct event {
    struct perf_event_attr attr;
    const struct pmu *pmu;
    uint64_t config; // without the PMU that a generic event names
    int pid, cpu;
    bool enabled;
    struct event *leader, *members[MAX_MEMBERS];
    int member_count;
    double value, time_enabled, time_running;
};

struct task {
    int tid, cpu;
    double milliseconds;
};

// machine.c
extern struct task tasks[];
extern int task_count, paranoid, watchdog, cpu_count;
extern bool intel;
extern bool mute; // it writes no records of threads, as Linux 6.1
void load_machine(void);
void machine_path(char *path, size_t size, const char *name);
const struct pmu *find_pmu(const struct perf_event_attr *attr);
double rate_of(const struct event *event);

// rules.c
// Returns 0, or the errno with which Linux would refuse the event.
int check_event(const struct event *event);
// The general counters that these events need together, with the watchdog's event if asked.
int counters_needed(struct event *const *events, int count, bool with_watchdog);

// replay.c
extern struct event *events[MAX_DESCRIPTORS];
void run_workload(struct event *event);
void write_thread_records(const struct event *event, struct perf_event_mmap_page *page);
