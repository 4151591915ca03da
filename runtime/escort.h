// Counts each thread of a command apart, on kernels that write no record when a thread ends. A helper process
// traces the command, opens counters on every new thread before it runs, and reads them when it has ended.
// Functions that return int give a negative errno on failure.
#pragma once

#include "counter.h"

struct escort {
    pid_t helper;
    int line, log;
    size_t count;
};

// In the log it follows a reading of each counter.
struct escort_entry {
    pid_t pid, tid;
    int error; // why its counters could not be opened or read
};

// A request whose `leader` is not NULL joins the group of the one before it.
// To be called before the command is started, so that the helper is not taken for one of its descendants.
int escort_start(struct escort *escort, const struct counter_request *requests, size_t count);

// Takes on a command that waits for its exec.
int escort_follow(struct escort *escort, pid_t command);

// Lets go of the threads that still run, and completes the log.
int escort_finish(struct escort *escort);

// Takes the next thread from the complete log.
bool escort_next(struct escort *escort, struct escort_entry *entry, struct counter_reading *readings);

void escort_close(struct escort *escort);
