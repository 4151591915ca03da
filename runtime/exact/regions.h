// Which of the program's memory holds code, and whether that code can change unannounced.
// The caller holds the lock.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct region {
    uint64_t start, end;
    bool executable, writable, shared, from_file;
};

// Null unless the address is executable.
const struct region *code_region(uint64_t address);

// Any store may change such code, so its translation checks it each time it runs.
static inline bool is_volatile(const struct region *region)
{
    return region->writable || region->shared;
}

// Code that was loaded from a file, and has been read-only ever since.
static inline bool is_fixed(const struct region *region)
{
    return region->from_file && !is_volatile(region);
}

bool regions_overlap(uint64_t start, uint64_t end);

// Each of these also drops the translations that the change makes stale.
void regions_map(uint64_t start, uint64_t end, int protection, bool shared, bool from_file);
void regions_unmap(uint64_t start, uint64_t end);
void regions_protect(uint64_t start, uint64_t end, int protection);
void regions_move(uint64_t start, uint64_t end, uint64_t new_start, uint64_t new_end, bool keep_old);
void regions_discard(uint64_t start, uint64_t end);
