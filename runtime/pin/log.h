// Tells `lupe pin --report` where each thread was at its end, however short its life. Each line of the log is
// a process id, the thread's CPUs joined by commas, and the thread's stat file. Without a log nothing here
// acts.
#pragma once

#include <sys/types.h>

// The file must exist. NULL names none.
void log_open(const char *address);

// Logs a thread, or the calling one, now.
void log_task(pid_t process, pid_t thread);
void log_thread(void);

// Has the calling thread logged when it ends.
void log_at_thread_end(void);

struct log_start {
    void *(*routine)(void *);
    int (*c11_routine)(void *);
    void *argument;
};

// A copy for one of the two start routines below, which free it. NULL without a log.
struct log_start *log_new_start(struct log_start start);
void *log_run_pthread(void *start);
int log_run_c11(void *start);
