// Tells which of this process's commands an orphan descends from. The mark is the soft limit of file locks,
// which Linux has not enforced since 2.4: forks and execs keep it, and even a zombie shows it.
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum {
    LINEAGE_UNMARKED = 0, // as this process itself
    LINEAGE_UNKNOWN = -1, // somebody else has set the limit, or it cannot be read
};

// A new positive mark, or LINEAGE_UNMARKED if the hard limit has no room for it.
int64_t lineage_new(void);

// Marks the calling process and all its later descendants. Safe after vfork.
void lineage_join(int64_t mark);

int64_t lineage_of(pid_t pid);
