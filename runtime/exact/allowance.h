// A limit on address space that the program sets is for its own memory. So the kernel's soft limit is kept
// higher by what the translator has mapped, and its hard limit is left as Lupe found it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Returns the program's soft limit.
uint64_t allowance_start(void);

// In a forked child.
void allowance_adopt(void);

// Call before the translator maps so many bytes, and with a negative number after it unmaps them.
void allowance_change(int64_t bytes);

// For the calling process and RLIMIT_AS. Either address may be zero.
long emulate_address_limit(uint64_t wanted_address, uint64_t old_address);

// The next program finds its own soft limit.
void allowance_around_exec(bool before);
