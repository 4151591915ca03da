// Turns a plan into sites and code, and writes the ways into them. The caller holds the lock.
#pragma once

#include "plan.h"

// Returns the block, whose code starts with the way in for `edge`, or with a landing if that is zero.
struct block *write_block(const struct plan *plan, bool is_trace, uint32_t edge, const uint8_t **way_in);

// A way into a site that exists, for an edge or, if that is zero, for a landing.
const uint8_t *write_entrance(uint32_t site, uint32_t edge);
