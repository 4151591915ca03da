// What a marked process and each of its threads keep to themselves.
#pragma once

#include "board.h"
#include "ticks.h"

#include <linux/perf_event.h>
#include <stdio.h>

enum { MAX_GROUP_SIZE = 64 };

struct region {
    uint64_t hash;
    uint64_t depth;            // of recursion; only the outermost call is a span
    struct region *outer;      // the next open region
    struct region *parent;     // what was innermost at its first start
    struct board_tally *tally; // the latest
    struct board_region *record;
    uint64_t place;   // the turn and CPU of that tally
    uint64_t *start;  // the slots at the start of the span
    uint64_t words[]; // the name, filled up with zeros
};

struct open_group {
    const struct board_group *order;
    int fds[MAX_GROUP_SIZE];
    const volatile struct perf_event_mmap_page *pages[MAX_GROUP_SIZE]; // the first is set if rdpmc serves
};

// When the kernel's accounts were last looked at.
struct account_times {
    uint64_t entered, left;    // ticks of the latest sample
    uint64_t anchor, cpu_time; // ticks and nanoseconds of the latest look at the CPU clock
};

struct thread {
    bool by_counter, has_system_slots;
    uint32_t slots, kind_count, turn, group_count;
    int cpu, cpu_mask;
    struct region *innermost;
    struct region **table;
    uint32_t table_mask, region_count;
    uint64_t *now;      // the latest sample
    uint64_t *excluded; // what the markers' own slow work added to it
    uint64_t *before;
    const volatile uint64_t *stripes[BOARD_MAX_KINDS];
    struct account_times accounts;
    struct open_group *groups; // those of its turn
};

enum marker_mode { MARKERS_UNDECIDED, MARKERS_OFF, MARKERS_ON };

struct marked_process {
    _Atomic int mode;
    _Atomic uint32_t turn;
    struct board *board;
    uint64_t tick_scale; // nanoseconds in 2^32 ticks
    uint64_t quiet_ticks, switch_ticks, stale_ticks;
    int result_owner; // with no wrapper: the process that writes the marker file
};

extern struct marked_process marked __attribute__((visibility("hidden")));
extern _Thread_local struct thread *marked_thread
    __attribute__((visibility("hidden"), tls_model("initial-exec")));

INLINED uint64_t thread_place(const struct thread *self)
{
    return (uint64_t)self->turn << 32 | (uint32_t)(self->cpu & self->cpu_mask);
}

// process.c
struct thread *thread_enter(void); // NULL if the markers are off
void process_decide(void);
void process_finish(void);

// prebind.c
void markers_prebind(void);

// standalone.c
bool standalone_wanted(void);
int standalone_board(void); // its descriptor, or a negative errno; ECANCELED if Lupe has said why
char *standalone_result_path(void);

// span.c
void thread_sample(struct thread *self);
struct region *region_find(const struct thread *self, const char *name);
uint64_t name_hash(const char *name);

// sampling.c
void sample_system(struct thread *self);

// events.c
void events_open(struct thread *self);
void events_close(struct thread *self, bool forked);

// sampling.c, for events.c to time
bool group_read(const struct open_group *group, uint64_t *slots);
bool group_read_directly(const struct open_group *group, uint64_t *slots);

// The slow work of a marker, which is left out of all open regions. Each is in regions.c or values.c.
struct errand {
    const char *name;
    struct region *region;
    int *size, *calls;
    double *counts, *seconds;
};
typedef int errand_runner(struct thread *self, struct errand *errand);
errand_runner region_prepare, region_register, region_unmatched, region_reset, region_get, regions_switch,
    regions_write, regions_close;

void regions_free(struct thread *self);
int marker_file_print(FILE *file);
int marker_file_write(const char *path);
