// Gives an address of the program a translation, and leads a branch to it. The caller holds the lock.
#pragma once

#include "plan.h"

// Leads an edge to `pc`, or with edge 0 the indirect branches. With the counters of a thread that found the
// way hot, it leads to a trace.
enum plan_outcome make_way(uint64_t pc, uint32_t edge, const uint64_t *ticks);

// Where the program would have faulted, for an outcome other than PLAN_READY.
uint64_t fetch_fault_address(void);

// The site at `pc`, translated if need be. NO_SITE if that is not code.
uint32_t make_site(uint64_t pc);
