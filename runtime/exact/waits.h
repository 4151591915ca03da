// Wait loops: a `pause`, and the few instructions around it up to a branch back. The caller holds the lock.
#pragma once

#include "plan.h"

// Sets `spins` on the plan's steps that lie in one.
void mark_wait_loops(struct plan *plan);

void forget_wait_loops(uint64_t start, uint64_t end);
