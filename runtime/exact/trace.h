// Plans the second translation of hot code: the likely path, through jumps and small functions.
// The caller holds the lock.
#pragma once

#include "plan.h"

// `ticks` are the counters of the thread that found the code hot.
enum plan_outcome plan_trace(struct plan *plan, uint64_t pc, const uint64_t *ticks);

// The return or jump at `pc` did not go where a trace expected. No other trace will follow it.
void distrust(uint64_t pc);
