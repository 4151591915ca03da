#pragma once

#include <signal.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/types.h>

// Lets a seized task go on as if it were not traced: it gets the signal that it stopped for, and stays
// stopped where job control wants that. `stop` is the wait status without its low byte.
static inline void resume_tracee(pid_t task, int stop)
{
    long event = stop >> 8, number = stop & 0xff;
    if (event == PTRACE_EVENT_STOP && number != SIGTRAP)
        ptrace(PTRACE_LISTEN, task, NULL, NULL);
    else
        ptrace(PTRACE_CONT, task, NULL, event ? 0 : number);
}
