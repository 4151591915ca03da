// What goes into a block, decided before any code is written. The caller holds the lock.
#pragma once

#include "cache.h"
#include "regions.h"

enum { NO_STEP = -1, MAX_PLANNED_INSTRUCTIONS = 400 };

// What becomes one site.
struct step {
    uint8_t bytes[MAX_INSTRUCTION_BYTES + 5];
    uint32_t shape;
    uint64_t pc;
    uint64_t target;       // where the translated branch jumps to, or a rip-relative operand
    uint64_t next;         // where the program goes on in the next step
    int inner_target;      // the step that a branch jumps to, if it is in this block
    uint32_t known_target; // else the entry of a trace, if there is one yet
    uint16_t guarded_bytes;
    uint8_t alignment, inlined;
    uint8_t trips; // of a conditional branch: how often it is reached for each time that it falls through
    bool is_entry : 1, is_loop_head : 1, spins : 1, is_uncounted : 1;
    bool inverted : 1;    // a branch that falls through where the original is taken
    bool jumps_often : 1; // a conditional branch, as translated
    bool is_followed : 1; // a jump, call or return whose destination is the next step
    bool is_checked : 1;  // and that must first make sure of it
};

struct plan {
    struct step steps[MAX_BLOCK_SITES];
    int count;
    struct region region; // that of the first step; the others' are of its kind
    uint64_t readable_page, fault_address;
};

enum plan_outcome {
    PLAN_READY,
    PLAN_NOT_CODE,   // plan->fault_address is not executable
    PLAN_UNREADABLE, // it is mapped, but its file is too short
};

// A cold block, up to code that has one.
enum plan_outcome plan_block(struct plan *plan, uint64_t pc);

// The steps of planning that traces share.
enum plan_outcome begin_plan(struct plan *plan, uint64_t pc);
enum plan_outcome add_instruction(struct plan *plan, uint64_t pc);
void finish_plan(struct plan *plan, bool is_trace);
int step_at(const struct plan *plan, uint64_t pc); // the entry there, or NO_STEP

static inline const struct shape *step_shape(const struct step *step)
{
    return &shapes[step->shape];
}

static inline struct step *last_step(struct plan *plan)
{
    return &plan->steps[plan->count - 1];
}

static inline bool is_direct_jump(const struct shape *shape)
{
    return is_conditional(shape) || shape->operation == OP_JUMP || shape->operation == OP_CONTINUE ||
           shape->operation == OP_TRANSACTION;
}

// Whether the step has a direct branch in its translation.
static inline bool has_edge(const struct step *step)
{
    return !step->is_followed && (is_direct_jump(step_shape(step)) || step_shape(step)->operation == OP_CALL);
}

static inline bool makes_call(const struct step *step)
{
    return is_call(step_shape(step)) && !step->is_followed;
}
