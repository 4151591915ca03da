#include "loops.h"

enum {
    MAX_WAIT_LOOP = 24,
    MAX_COPIES = 8,
    // A counter in memory takes several cycles to come round, so a pass should take at least as long.
    INSTRUCTIONS_PER_PASS = 40,
};

struct loop {
    int head, latch;
    bool is_innermost, has_work, has_floating_point, pauses, calls;
};

static struct loop survey(const struct plan *plan, int latch)
{
    const kind_set floating_point = KIND_BIT(fp_compares) - KIND_BIT(fp_dp_scalar);
    struct loop loop = {.head = plan->steps[latch].inner_target, .latch = latch, .is_innermost = true};
    for (int i = loop.head; i <= latch; i++) {
        const struct step *step = &plan->steps[i];
        const struct shape *shape = step_shape(step);
        loop.is_innermost &= i == loop.head || !step->is_loop_head;
        loop.has_work |= shape->work.term_count > 0;
        loop.pauses |= shape->operation == OP_PAUSE;
        loop.calls |= is_call(shape);
        for (int term = 0; term < shape->work.term_count; term++)
            loop.has_floating_point |= floating_point >> shape->work.terms[term].kind & 1;
    }
    return loop;
}

// Each copy but the last falls into the next, and leaves the loop by the opposite branch.
static void unroll(struct plan *plan, struct loop loop, int copies)
{
    int length = loop.latch - loop.head + 1, added = (copies - 1) * length;
    struct step *steps = plan->steps;
    for (int i = 0; i < plan->count; i++)
        if (steps[i].inner_target > loop.latch)
            steps[i].inner_target += added;
    memmove(&steps[loop.latch + 1 + added], &steps[loop.latch + 1],
            (plan->count - loop.latch - 1) * sizeof *steps);
    plan->count += added;
    for (int i = loop.latch + 1; i <= loop.latch + added; i++) {
        steps[i] = steps[i - length];
        steps[i].is_entry = steps[i].is_loop_head = false;
        steps[i].alignment = 0;
        if (steps[i].inner_target > i - length && steps[i].inner_target < i - (i - loop.head) % length)
            steps[i].inner_target += length;
    }
    for (int i = loop.latch; i < loop.latch + added; i += length) {
        bool is_jump = step_shape(&steps[i])->operation == OP_JUMP;
        steps[i].falls_into_copy = is_jump;
        steps[i].inverted = !is_jump;
        steps[i].inner_target = is_jump ? NO_STEP : loop.latch + added + 1;
        steps[i].target = steps[i].pc + step_shape(&steps[i])->length;
    }
}

static int copies_for(const struct plan *plan, struct loop loop)
{
    enum operation latch = step_shape(&plan->steps[loop.latch])->operation;
    int length = loop.latch - loop.head + 1, copies = 1;
    if (!loop.has_work || loop.pauses || is_volatile(&plan->region) ||
        (latch != OP_BRANCH && latch != OP_JUMP))
        return 1;
    while (copies < MAX_COPIES && copies * length < INSTRUCTIONS_PER_PASS)
        copies *= 2;
    return plan->count + (copies - 1) * length <= MAX_BLOCK_SITES ? copies : 1;
}

void shape_loops(struct plan *plan)
{
    for (int latch = plan->count - 1; latch >= 0; latch--) {
        int head = plan->steps[latch].inner_target;
        if (head == NO_STEP || head > latch)
            continue;
        struct loop loop = survey(plan, latch);
        if (!loop.is_innermost || loop.calls)
            continue;
        for (int i = head; i <= latch && loop.pauses && latch - head < MAX_WAIT_LOOP; i++)
            plan->steps[i].spins = true;
        plan->steps[head].alignment = loop.has_floating_point ? 64 : 16;
        int copies = copies_for(plan, loop);
        if (copies > 1)
            unroll(plan, loop, copies);
        latch = head;
    }
}
