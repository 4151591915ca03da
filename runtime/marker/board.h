// The board: shared memory in which marker regions keep their sums. Lupe owns it, so they outlive a crash.
// It is one sparse file: this header, and then records, which name each other by their offsets.
//
// A thread samples a row of running totals, the slots, and a region sums their growth. The orders say which
// total goes into which slot.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BOARD_VARIABLE "LUPE_MARKERS"
#define BOARD_MAGIC 0x316472616f626c75ULL

enum {
    BOARD_BYTES = 512 << 20,
    BOARD_ALIGNMENT = 64, // no two threads write to one cache line
    BOARD_MAX_NAME = 1023,
    BOARD_MAX_REGIONS = 1 << 17, // in one thread
    BOARD_MAX_SLOTS = 2048,
    BOARD_MAX_KINDS = 64,
    BOARD_MAX_FEEDS = 64,
    BOARD_MAX_GROUPS = 512,
    BOARD_MAX_EVENTS = 1024,
    BOARD_MAX_TERMS = 4096,
};

// The first slot holds the time in ticks. The kinds of the translator follow it.
enum { SLOT_TIME, SLOT_FIRST_KIND };

// The slots of the kernel's accounts. Times are nanoseconds.
enum { ACCOUNT_OFF_CPU, ACCOUNT_SYSTEM, ACCOUNT_MINOR, ACCOUNT_MAJOR, ACCOUNT_YIELDS, ACCOUNT_PREEMPTIONS };

// The slots of a perf group, in the order of a group read.
enum { GROUP_ENABLED, GROUP_RUNNING, GROUP_VALUES };

struct board_event {
    uint32_t type;
    bool user_only, kernel_only;
    uint64_t config[3];
};

struct board_group {
    uint32_t first_event, size, slot;
    int32_t turn;   // -1 counts in every turn
    int32_t cpu;    // -1 follows the thread; else all threads read one group of a shared PMU on this CPU
    bool by_switch; // it moves only when the thread leaves its CPU
    bool by_read;   // rdpmc would disturb it
};

// A count that the program can ask for is the sum of the terms with its turn and number.
struct board_term {
    uint32_t turn, count, slot;
    uint32_t group_slot; // if not 0, scale up by the times of that group
    bool shared;         // every thread sees the same total
    double weight;       // not a number if there is no such count
};

struct board_clock {
    uint64_t ticks, nanoseconds;
};

struct board_orders {
    uint64_t magic, bytes;
    struct board_clock origin; // zero unless by_counter
    bool by_counter;           // ticks are the time-stamp counter's, else nanoseconds
    bool by_cpu;               // keep a thread's sums apart for each CPU
    uint32_t turns, slots;
    uint32_t account_slot, feed_slot; // 0 for none
    uint32_t kind_count, feed_count, group_count, term_count;
    uint8_t kinds[BOARD_MAX_KINDS];
    struct board_group groups[BOARD_MAX_GROUPS];
    struct board_event events[BOARD_MAX_EVENTS];
    struct board_term terms[BOARD_MAX_TERMS];
};

enum board_drop { DROP_UNNAMED, DROP_LONG_NAME, DROP_REGIONS, DROP_MEMORY, DROP_REASONS };

struct board_drops {
    _Atomic uint64_t calls;
    char first_name[64];
};

struct board {
    _Alignas(BOARD_ALIGNMENT) struct board_orders orders;
    _Atomic uint64_t feeds[BOARD_MAX_FEEDS]; // totals that Lupe keeps up to date
    _Atomic uint64_t used;
    _Atomic uint32_t last_region, processes, switches;
    _Atomic uint64_t sample_ticks; // what one sample costs
    _Atomic int32_t kinds_error, group_errors[BOARD_MAX_GROUPS];
    struct board_drops drops[DROP_REASONS];
};

// One region in one thread.
struct board_region {
    uint32_t previous, parent;
    _Atomic uint32_t last_tally;
    int32_t pid, tid;
    uint8_t strays; // it was also open outside its parent
    uint64_t unmatched_stops;
    char name[];
};

enum span_state { SPAN_CLOSED, SPAN_OPEN, SPAN_INHERITED };

// Its sums in one turn and on one CPU.
struct board_tally {
    uint32_t previous, turn;
    int32_t cpu;
    uint32_t state;
    uint64_t calls, first_start, last_stop;
    uint64_t sums[];
};

// Returns the descriptor of an empty board, or a negative errno.
int board_create(void);

// Maps a board, or returns NULL with errno set.
struct board *board_map(int fd, size_t *bytes);

// Completes the orders that the caller has filled in.
void board_open(struct board *board, size_t bytes);

// Whether the time-stamp counter keeps its rate whatever the clock and the sleep state.
bool board_has_steady_counter(void);

// The time-stamp counter and the raw monotonic clock, at one moment.
struct board_clock board_both_clocks(void);

// The nanoseconds in 2^32 ticks. It is a whole number, so that finding it adds no FLOP to the program's.
uint64_t board_tick_scale(struct board_clock origin);

static inline double board_tick_nanoseconds(const struct board_orders *orders)
{
    return (double)board_tick_scale(orders->origin) / 0x1p32;
}

// Zeroed room for a record, or NULL if the board is full.
void *board_allocate(struct board *board, size_t bytes);

static inline uint32_t board_offset(const struct board *board, const void *record)
{
    return record ? (uint32_t)((const char *)record - (const char *)board) : 0;
}

static inline void *board_record(struct board *board, uint32_t offset)
{
    return offset ? (char *)board + offset : NULL;
}
