// Writes the notes of notes_format.h. The caller holds the lock.
#pragma once

#include "accounts.h"
#include "notes_format.h"
#include "plan.h"

extern struct notes *notes;

static inline bool keeps_notes(void)
{
    return notes;
}

// `fd` is negative where no file is mapped.
void note_mapping(uint64_t start, uint64_t end, int fd, uint64_t file_offset);
void note_vdso(uint64_t start, uint64_t end);
void note_block(const struct block *block, const struct plan *plan);
void note_counter(uint32_t counter, enum counter_meaning meaning, uint32_t reached, uint32_t left,
                  uint32_t branch);
bool notes_full(void);

// Waits while the host has many finished notes left to read. False if it wants no more.
bool await_reader(void);

// Copies the notes into empty ones: all of them for a forked child, the live mappings for an emptied cache.
void notes_copy(struct notes *to, bool mappings_only);
