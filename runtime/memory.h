// Where memory comes from, and blocks of it that displace caches. Functions give 0 or a negative errno.
#pragma once

#include "affinity.h"

// Linux's numbers.
enum { MEMORY_BIND = 2, MEMORY_INTERLEAVE = 3 };

// The calling thread's policy, which its children and its exec inherit. Nodes are bits of a mask, as CPUs
// are.
int memory_get_policy(int *mode, struct affinity *nodes);
int memory_set_policy(int mode, const struct affinity *nodes);

struct memory_block {
    char *start;
    size_t size;
};

// Takes real pages under the thread's policy, which the kernel may take back as it does clean page cache. So
// holding them cannot run anyone out of memory.
int memory_borrow(struct memory_block *block, size_t size);

// Reads one byte in every `stride`.
void memory_read(const struct memory_block *block, size_t stride);

void memory_release(struct memory_block *block);
