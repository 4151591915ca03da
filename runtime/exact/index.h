// Finds the live translations of an address of the program. The caller holds the lock.
#pragma once

#include "cache.h"

void index_start(size_t max_runs);
void index_add(struct block *block);

// Each gives NO_SITE if there is none.
uint32_t find_trace_entry(uint64_t pc);
uint32_t find_cold_entry(uint64_t pc);
uint32_t find_cold_instruction(uint64_t pc); // an entry or not, but no guard

static inline uint32_t find_entry(uint64_t pc)
{
    uint32_t site = find_trace_entry(pc);
    return site ? site : find_cold_entry(pc);
}

void index_visit(uint64_t start, uint64_t end, void (*visit)(struct block *));
bool index_full(void);
void index_clear(void);
