// Starting another program: under the translator if it can be, else natively.
#pragma once

#include "image.h"
#include "thread.h"

enum { MAX_SCRIPT_DEPTH = 5, SCRIPT_LINE_BYTES = 256 };

// What a path comes to once its `#!` lines are followed.
struct target {
    struct image image; // open, if `obstacle` is null and `error` zero
    const char *obstacle;
    long error;
    const char *words[2 * MAX_SCRIPT_DEPTH]; // what the scripts put before the arguments, last word first
    int word_count;
    char lines[MAX_SCRIPT_DEPTH][SCRIPT_LINE_BYTES + 1];
};

// Empty when the ledger is private to this process.
extern char ledger_path[64];

void find_target(struct target *target, int folder, const char *path, int flags);

// Runs the translator on the target, and closes the descriptors; the ledger's may be -1. Returns only on
// failure.
long exec_translated(struct thread *thread, struct target *target, int ledger_fd, const char *path,
                     uint64_t argv, uint64_t envp);
