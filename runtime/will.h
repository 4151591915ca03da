// A program to run if this process ends before it has cleaned up: by exit(), or by a signal that it neither
// handles nor ignores. Only SIGKILL gets past it. All functions belong to one thread.
#pragma once

#include <stdbool.h>

// Names the program by its argument vector, which is copied. NULL revokes it. Returns 0 or a negative errno.
int will_set(char *const *argv);

// Keeps signals waiting, or lets them in again. Calls do not nest.
void will_defer_signals(bool defer);
