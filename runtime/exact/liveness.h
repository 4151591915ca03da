// What a counter may clobber before an instruction, because the program is about to overwrite it.
#pragma once

#include "shape.h"

struct slack {
    bool flags;
    uint8_t reg; // or NO_REGISTER
};

// For the code at `pc`, of a block that ends at `block_end`. The caller holds the lock.
struct slack slack_at(uint64_t pc, uint64_t block_end);
