// For a profile, each address space also keeps notes in a slot of the ledger: where its instructions are,
// and which of them each counter speaks of. The host frees finished notes once it has read them.
#pragma once

#include "../ledger.h"

#include <sys/stat.h>

#define VDSO_PATH "[vdso]"

// The ticks of the threads that have ended follow this header, and the notes start at ledger_bank_bytes().
struct notes {
    _Atomic uint64_t used;
    _Alignas(BANK_HEADER_BYTES) uint64_t ticks[];
};

enum note_type { NOTE_MAPPING = 1, NOTE_SITE, NOTE_COUNTER };

struct note {
    uint16_t type, bytes; // a multiple of 8
};

// Tells a file from one that takes its name later.
struct file_identity {
    uint64_t device, inode, bytes, modified_ns;
};

static inline struct file_identity identity_of(const struct stat *file)
{
    return (struct file_identity){file->st_dev, file->st_ino, file->st_size,
                                  file->st_mtim.tv_sec * 1000000000ULL + file->st_mtim.tv_nsec};
}

// From here on, these addresses hold this part of a file. With an empty path, they hold no file.
struct mapping_note {
    struct note note;
    uint64_t start, end, file_offset;
    struct file_identity identity;
    char path[];
};

enum site_role {
    ROLE_PLAIN,
    ROLE_BRANCH,
    ROLE_JUMP,
    ROLE_CALL,
    ROLE_RETURN,
    ROLE_INDIRECT_JUMP,
    ROLE_NO_INSTRUCTION
};

// A translated instruction. A thread that passes it goes on to `flows_to` without a counter's tick.
struct site_note {
    struct note note;
    uint32_t site, flows_to;
    uint8_t role, length;
    uint8_t term_count : 4, unit_term_count : 3;
    uint8_t tells_taken : 1; // its counters count the times that the branch is taken, not those it is not
    uint8_t spins;
    uint64_t pc, target;
    book_term terms[]; // those of each pass, then those of each unit
};

// What the model tells a profile besides its kinds.
enum {
    REPEATED_FAULTS = KIND_COUNT, // those beyond a read and a write fault for each page used
    LATER_THREAD_SAMPLES,         // by a timer or of a log, of a thread that is not its process's first
    NOTED_KIND_END,
    NOTED_KIND_COUNT = NOTED_KIND_END - FIRST_MODELLED_KIND
};

enum counter_meaning {
    COUNTS_PASSES,   // one more pass of `reached`, one fewer of `left`, and one outcome of `branch`
    COUNTS_UNITS,    // of `reached`
    COUNTS_MODELLED, // at `reached`, of the kind that stands in `branch`
    COUNTS_SAMPLES,
};

struct counter_note {
    struct note note;
    uint32_t counter, meaning, reached, left, branch;
};
