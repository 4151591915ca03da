// Stretches of code that count in a way of their own: wait loops, which are a `pause` and the few
// instructions around it up to a branch back, and the marker library, which counts nothing.
#pragma once

#include "plan.h"

// Zero or a negative errno. Takes the lock, which the callers of the others hold.
long leave_uncounted(uint64_t start, uint64_t end);

// Sets `spins` and `is_uncounted` on the plan's steps.
void mark_spans(struct plan *plan);

void forget_spans(uint64_t start, uint64_t end);
