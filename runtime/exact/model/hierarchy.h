// What one thread's accesses do to the caches and the TLB. docs/model.md has the rules.
#pragma once

#include "first_level.h"

#include <stddef.h>

enum event {
    EVENT_L1_MISS,
    EVENT_L2_MISS,
    EVENT_L3_MISS,
    EVENT_L1_DIRTIED,
    EVENT_L2_DIRTIED,
    EVENT_L3_DIRTIED,
    EVENT_MEMORY_READ,
    EVENT_MEMORY_WRITE,
    EVENT_TLB_LOAD_MISS,
    EVENT_TLB_STORE_MISS,
    EVENT_NEAR_TRANSFER,
    EVENT_FAR_TRANSFER,
    EVENT_FALSE_SHARING,
    EVENT_TRUE_SHARING,
    EVENT_SPLIT,
    EVENT_MISPREDICTION,
    EVENT_FAULT,
    EVENT_COUNT
};

enum { PAGE_SHIFT = 12, HUGE_PAGE_SHIFT = 21, ADDRESS_BITS = 47, COMBINED_LINES = 8 };

// What the threads know of a line that was used lately. A thread is a bit; the 65th has the first one's.
struct ownership {
    uint64_t line : 45;
    uint64_t writer : 6;
    uint64_t is_modified : 1;
    uint64_t writer_seat : 12;
    uint64_t holders, losers; // whose copy is valid, and whose a store has made stale
    uint64_t written;         // the 64ths of the line that the last writer has stored to
    uint16_t stored_at;       // the last writer's clock at its latest store
    uint16_t rival_at;
    uint16_t rival_seat : 12;
    uint16_t rival_overlaps : 1;
    uint8_t stores; // since it took the line, up to MANY_STORES
    uint8_t rival;  // a thread, plus one, that was busy storing to the line when it lost it, at `rival_at`
};

enum { THREAD_BITS = 64, MANY_STORES = 128 };

// It ticks once for each log of a thread, and twice more when the thread may go to sleep.
struct thread_clock {
    _Alignas(128) _Atomic uint16_t ticks;
};

// The pages that have been used. Those that lie a multiple of 512 GiB apart share a bit.
struct footprint {
    _Atomic uint64_t pages;
    _Atomic uint64_t bits[(1 << 27) / 64];
};

// What the threads of a process have in common.
struct system {
    const struct model_machine *machine;
    unsigned depth;                    // how many levels are simulated
    struct lru (*outer)[MODEL_LEVELS]; // by seat; the first level is each thread's own
    struct ownership *directory;       // null until there is a second thread
    unsigned directory_bits;
    struct footprint *footprint; // null unless faults are counted
    struct thread_clock *clocks; // by a thread's bit
    uint8_t *huge_frames;        // a bit for each huge page of the address space; null if no TLB is simulated
};

// What a level asks of the next. No level changes an earlier one, so each can take many of these in one loop,
// in which the processor overlaps the lookups.
struct request {
    uint64_t order; // the line, above the flags
    uint64_t *counts;
};

enum {
    WRITES_BACK = 1,
    IS_SENT = 2, // by another thread's cache, and not by memory
    FLAG_BITS = 2,
    MOST_REQUESTS = 256,
};

struct hierarchy {
    const struct system *system;
    struct lru levels[MODEL_LEVELS], tlb;
    unsigned depth, line_shift, seat;
    bool reaches_memory;
    uint64_t own_bit;
    uint64_t line_mask; // the bits of a line that the outer levels tell apart
    uint16_t clock;
    unsigned contested;                // accesses to lines that have a rival
    uint64_t combined[COMBINED_LINES]; // the lines that non-temporal stores are filling, plus one
    unsigned next_combined;
    struct request *next_request;
    struct request requests[MOST_REQUESTS + 1], later_requests[2 * (MOST_REQUESTS + 1)];
    struct home homes[2 * (MOST_REQUESTS + 1)];
    uint64_t recent_pages[MOST_FIRST_SETS]; // of the TLB: the small page that last used each set
    struct first_level first;
};

// The functions add to `counts`, by event, and are done with it after serve_requests. An access may be of any
// length.
void access_memory(struct hierarchy *self, uint64_t *counts, uint64_t address, uint64_t bytes, bool stores);
void stream_to_memory(struct hierarchy *self, uint64_t *counts, uint64_t address, uint64_t bytes);
void serve_requests(struct hierarchy *self);

// The steps of access_memory, for a caller that has tried the short cuts below. The second returns whether
// another thread is using the line; `later_parts` are those of it that this thread is about to use.
void use_page(struct hierarchy *self, uint64_t *counts, uint64_t address, bool stores);
bool use_shared_line(struct hierarchy *self, uint64_t *counts, uint64_t address, uint64_t last, bool stores,
                     uint64_t later_parts);

// `flags` are those of the request on a miss.
HOT_PATH void use_own_line(struct hierarchy *self, uint64_t *counts, struct touch touch, unsigned flags)
{
    struct first_use use = use_first_level(&self->first, touch);
    if (touch.stores)
        counts[EVENT_L1_DIRTIED] += use.was_clean;
    if (!use.missed)
        return;
    struct request *next = self->next_request;
    *next++ = (struct request){touch.line << FLAG_BITS | flags, counts};
    if (!(use.evicted & CLEAN))
        *next++ = (struct request){use.evicted >> touch.line_shift << FLAG_BITS | WRITES_BACK, counts};
    self->next_request = next;
    if (RARELY(next >= self->requests + MOST_REQUESTS))
        serve_requests(self);
}

HOT_PATH bool is_recent_page(const struct hierarchy *self, uint64_t address)
{
    uint64_t page = address >> PAGE_SHIFT;
    return self->recent_pages[page & (self->tlb.set_count - 1)] == page;
}

// Neighbouring lines have neighbouring entries, so that a stream is a stream here too.
HOT_PATH struct ownership *ownership_of(const struct system *system, uint64_t line)
{
    uint64_t index = line + ((line >> 10) * 0x9e3779b97f4a7c15ULL >> 32);
    return &system->directory[index & ((1ULL << system->directory_bits) - 1)];
}

HOT_PATH uint64_t parts_of_line(const struct hierarchy *self, uint64_t address, uint64_t last)
{
    unsigned shift = self->line_shift - 6;
    return (2ULL << (last >> shift & 63)) - (1ULL << (address >> shift & 63));
}

// Whether an access within one line takes it from a thread that stored only to other bytes.
HOT_PATH bool seems_falsely_shared(const struct hierarchy *self, uint64_t address, uint64_t last)
{
    uint64_t line = address >> self->line_shift;
    const struct ownership *entry = ownership_of(self->system, line);
    return entry->line == line && entry->written && !(entry->holders & self->own_bit) &&
           !(entry->written & parts_of_line(self, address, last));
}

// Whether an access within one line concerns no other thread. If so, it has been noted.
HOT_PATH bool stays_private(const struct hierarchy *self, uint64_t address, uint64_t last, bool stores)
{
    uint64_t line = address >> self->line_shift;
    struct ownership *entry = ownership_of(self->system, line);
    if (entry->line != line || entry->rival)
        return false;
    if (!stores)
        return entry->holders & self->own_bit;
    if (entry->holders != self->own_bit || !entry->is_modified)
        return false;
    entry->written |= parts_of_line(self, address, last);
    entry->stored_at = self->clock;
    entry->stores += entry->stores < MANY_STORES;
    return true;
}
