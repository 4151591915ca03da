// Follows every process and thread of a command with ptrace, from a helper process that writes a log.
// Functions that return int give a negative errno on failure.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum follow_event {
    FOLLOW_BIRTH,
    FOLLOW_EXEC,    // the text is the arguments, each ended by a zero byte
    FOLLOW_THREAD,  // a thread of a process that has several has ended
    FOLLOW_DEATH,   // the process has ended
    FOLLOW_RUNNING, // it had not ended when the following did
};

// What kind of program a process has begun to run.
enum follow_program {
    FOLLOW_PLAIN,
    FOLLOW_DEBUGGER,   // it traces its children, so they are left to it, and count as its own use
    FOLLOW_SANITIZED,  // LeakSanitizer traces the program itself, so it is let go
    FOLLOW_PRIVILEGED, // set-user-ID or set-group-ID, which the kernel ignores under an ordinary tracer
};

// Negative values are unknown.
struct follow_usage {
    int64_t user_time, system_time; // nanoseconds
    int64_t minor_faults, major_faults, voluntary_switches, involuntary_switches;
    int64_t peak_memory; // bytes
};

enum { FOLLOW_NAME_SIZE = 16, FOLLOW_MOST_TEXT = 4096 };

struct follow_record {
    enum follow_event event;
    enum follow_program program;
    uint32_t process, parent; // processes are numbered from 1 by birth, since their ids come round again
    pid_t id;                 // of the process, or of the thread
    int status, signal;       // the exit status, or else the fatal signal
    uint32_t threads, text_size;
    int64_t start, time; // monotonic nanoseconds
    struct follow_usage usage;
    char name[FOLLOW_NAME_SIZE];
};

struct follower {
    pid_t helper;
    int control, log;
};

// Starts the helper. Call it before the command starts, or the helper is taken for one of its orphans.
int follow_open(struct follower *follower);

// Begins with a child that waits before its exec.
int follow_attach(struct follower *follower, pid_t pid);

// Lets go of whatever still runs, and completes the log. False if records were lost.
bool follow_finish(struct follower *follower);

void follow_close(struct follower *follower);
