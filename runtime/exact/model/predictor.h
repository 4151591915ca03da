// A branch predictor after Seznec and Michaud's TAGE: tagged tables over ever longer histories, of which the
// longest that matches decides. Zeroed memory is one that has seen nothing.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { HISTORY_WORDS = 4, TAGGED_TABLES = 5, TAGGED_BITS = 11, BASE_BITS = 13, TARGET_BITS = 12 };

struct tagged_entry {
    uint16_t tag;
    int8_t lean; // from -4 to 3; taken unless negative
    uint8_t use;
};

struct predictor {
    uint64_t history[HISTORY_WORDS]; // the latest outcome in the lowest bit
    uint64_t path;                   // of the latest indirect branches
    uint64_t settled;                // the branch and outcome of a loop whose passes change nothing any more
    uint64_t misses;
    int8_t base[1 << BASE_BITS];
    struct tagged_entry tagged[TAGGED_TABLES][1 << TAGGED_BITS];
    uint32_t last_targets[1 << TARGET_BITS];
    struct {
        uint32_t tag, target;
    } targets[1 << TARGET_BITS];
};

// Both learn the outcome, and return true if it was mispredicted.
bool mispredicts_branch(struct predictor *self, uint64_t pc, bool taken);
bool mispredicts_target(struct predictor *self, uint64_t pc, uint64_t target);
