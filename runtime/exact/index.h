// Finds the live blocks that hold an address of the program. The caller holds the lock.
#pragma once

#include "cache.h"

void index_start(size_t max_blocks);
void index_add(struct block *block);
uint32_t index_find(uint64_t pc);
void index_visit(uint64_t start, uint64_t end, void (*visit)(struct block *));
bool index_full(void);
void index_clear(void);
