// Gives each counter its meaning, and writes that into this process's book. The caller holds the lock.
#pragma once

#include "../ledger.h"
#include "cache.h"
#include "context.h"

#define NO_COUNTER UINT32_MAX

// A counter for the work that `reached` counts ahead, less what `left` did. Either may be NO_SITE.
// NO_COUNTER when that is nothing. `branch` is the conditional branch whose outcome it also tells, if any.
uint32_t counter_between(uint32_t reached, uint32_t left, uint32_t branch, bool even_if_empty);

// A counter for the units of a site's work that only the running program knows.
uint32_t counter_for_units(uint32_t site);

// The counter that takes back what a thread at this site has counted ahead.
uint32_t counter_to_take_back(uint32_t site);

uint32_t counter_for_samples(uint32_t site);

// A counter for what the model finds at a site, in a profile.
uint32_t counter_for_model(uint32_t site, unsigned kind);

// What a counter's tick adds to the thread's running totals: nothing, unless those are kept. Needs no lock.
struct terms {
    const book_term *first;
    uint32_t count;
};

struct terms running_terms(uint32_t counter);

bool counters_full(void);
void counters_clear(void);

static inline uint32_t counter_offset(uint32_t counter)
{
    return GS_BANK + BANK_HEADER_BYTES + counter * sizeof(uint64_t);
}
