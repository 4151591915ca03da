// Memory for a benchmark's data and code. Functions that return int give 0 or a negative errno.
#pragma once

#include "memory.h"

#include <stdbool.h>

enum { PAGES_HUGE = 2 << 20 };

// Untouched pages between two that fault. Huge ones are aligned, and the size is rounded up to them.
int pages_map(struct memory_block *block, size_t size, bool huge);

// Executable pages that hold a copy of the code.
int pages_map_code(struct memory_block *block, const void *code, size_t size);

void pages_release(struct memory_block *block);
