// Starts a command as if it had been started in this process's place, and accounts for all its descendants.
// Functions that return int give a negative errno on failure. All of them belong to one thread.
#pragma once

#include "affinity.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

struct process_request {
    const char *path;
    char *const *argv, *const *envp;
    const struct affinity *affinity; // NULL keeps the caller's
    int streams[3];                  // descriptors for standard input, output and error; -1 keeps one
    bool hold;                       // stop before the exec, until process_release
    const char *gatekeeper;          // a program that does the holding, or NULL
    bool witnessed;                  // pass on no signal that the whole process group was sent
    bool traceable;                  // while it is held, let a child of this process trace it
    bool sheltered;                  // keep from it, where possible, the signals that ask this process to end
    bool linger;                     // it ends with its last descendant, or else at an interruption
    bool unattended;                 // the caller may be busy when it ends, so a thread notes that moment
};

struct process_usage {
    int64_t user_time, system_time; // microseconds
    int64_t minor_faults, major_faults, voluntary_switches, involuntary_switches;
};

struct process {
    unsigned child_news; // relay_child_news() at the last look
    pid_t pid;
    bool open, ended, linger;
    int wait_status;
    int64_t start, end;         // monotonic nanoseconds
    struct process_usage usage; // of the command and of every descendant that has ended
    struct process_usage held;  // what a held child had used before its exec, which `usage` leaves out
    bool survivors;             // descendants were still running when the command ended

    int slot, gate;
    pid_t *strangers; // children that this process had before the command
    size_t stranger_count;
    int64_t lineage;
    bool has_timekeeper;
    pthread_t timekeeper;
    int64_t seen_ended; // by the timekeeper
};

// Without `hold`, a failed exec is this call's failure. With it, it is process_release's.
int process_start(struct process *process, const struct process_request *request);
int process_release(struct process *process);

// Returns when the command has ended, when the time (if not negative) is over, or with the number of a signal
// that asked this process to end. That signal has reached the command too.
int process_wait(struct process *process, int64_t nanoseconds);

// The open command with this id, or NULL.
const struct process *process_find(pid_t pid);

// The children that the command's descendants have left to this process. The caller frees the list.
pid_t *process_orphans(const struct process *process, size_t *count);

// Kills the command and every descendant that it left behind.
void process_kill(struct process *process);

// Kills a command that has not ended.
void process_close(struct process *process);

// What all threads of this process, and the children that it has waited for, have used. What a command left
// running is not in it.
void process_own_usage(struct process_usage *usage);

// Lifts this process's limit of descriptors, but not that of the commands it starts. False if there is no
// room.
bool process_raise_descriptor_limit(void);

// Has this process killed when its parent ends, and so its command too.
void process_end_with_parent(void);
