// Nothing in a signal tells whether it was sent to this process or to its whole group. So a child that only
// waits stands in the group too, and is asked whether it got the same.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Starts a witness if it can, or makes the present one forget. It stays until this process exits, since once
// it is waited for, what it used is in the accounts of this process's children.
void witness_start(void);

// 0 if there is none.
pid_t witness_pid(void);

// Whether the witness got this signal from this sender. Asking forgets it. Safe in a handler.
bool witness_saw(int number, pid_t sender);
