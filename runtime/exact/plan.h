// Decides what goes into a block, before any code is written. The caller holds the lock.
#pragma once

#include "cache.h"
#include "regions.h"

enum { NO_STEP = -1 };

// What becomes one site.
struct step {
    uint8_t bytes[MAX_INSTRUCTION_BYTES + 5];
    uint32_t shape;
    uint64_t pc;
    uint64_t target;       // of a direct branch or a rip-relative operand
    int inner_target;      // the step that a branch leads to, if it is in this block
    uint32_t known_target; // else the site, if there is one yet
    uint16_t guarded_bytes;
    uint8_t alignment;
    bool is_loop_head, is_entry, spins, inverted, falls_into_copy;
};

struct plan {
    struct step steps[MAX_BLOCK_SITES];
    int count;
    uint64_t start, end;
    struct region region;
    const uint8_t *source; // a copy of the code from `start`, as it was decoded
};

enum plan_outcome {
    PLAN_READY,
    PLAN_EXISTS,     // the site that is already at this address will do
    PLAN_NOT_CODE,   // plan->end is not executable
    PLAN_UNREADABLE, // plan->end is mapped, but its file is too short
};

enum plan_outcome plan_block(struct plan *plan, uint64_t pc);

static inline const struct shape *step_shape(const struct step *step)
{
    return &shapes[step->shape];
}

static inline bool is_direct_jump(const struct shape *shape)
{
    return is_conditional(shape) || shape->operation == OP_JUMP || shape->operation == OP_CONTINUE ||
           shape->operation == OP_TRANSACTION;
}
