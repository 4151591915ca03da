// Waiting that starts no command: for a time, a signal, or the end of some other process.
// While a vigil is open, a signal that asks this process to end is kept for vigil_wait.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct vigil {
    bool open, ended;
    int slot, process;
};

// A pid of 0 watches no process. Returns 0 or a negative errno.
int vigil_open(struct vigil *vigil, pid_t pid);

// Returns 0 when the time is over or the process has ended, or else the signal.
int vigil_wait(struct vigil *vigil, int64_t nanoseconds);

void vigil_close(struct vigil *vigil);
