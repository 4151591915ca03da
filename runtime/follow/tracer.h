// The helper's side of follow.h. It ends with status 1 if it cannot keep a record.
#pragma once

#include <signal.h>
#include <sys/types.h>

enum { TRACER_STOP_SIGNAL = SIGUSR1 };

void tracer_prepare(int log);

// Returns 0 or a negative errno.
int tracer_seize(pid_t root);

// Returns when every task has ended, or on TRACER_STOP_SIGNAL.
void tracer_run(void);
