// Gives an address of the program a translation, and leads a branch to it. The caller holds the lock.
#pragma once

#include "plan.h"

// Where the program would have faulted, for an outcome other than PLAN_READY.
uint64_t fetch_fault_address(void);

enum plan_outcome make_landing(uint64_t pc);
enum plan_outcome make_link(uint32_t edge);

// The site at `pc`, translated if need be. NO_SITE if that is not code.
uint32_t make_site(uint64_t pc);
