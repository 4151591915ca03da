#include "loops.h"

enum {
    MAX_COPIES = 8,
    // A counter in memory can take several cycles to come round, so a pass should take at least as long.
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
        loop.is_innermost &= i == latch || step->inner_target != loop.head || !step->jumps_often;
        loop.has_work |= shape->work->term_count > 0;
        loop.pauses |= shape->operation == OP_PAUSE;
        loop.calls |= makes_call(step);
        for (int term = 0; term < shape->work->term_count; term++)
            loop.has_floating_point |= floating_point >> shape->work->terms[term].kind & 1;
    }
    return loop;
}

// The copy of a latch falls into the next copy, and leaves the loop by the opposite branch.
static void open_latch(struct step *latch, int after_loop)
{
    uint64_t head = latch->target;
    latch->is_followed = !is_conditional(step_shape(latch));
    latch->inverted ^= !latch->is_followed;
    latch->jumps_often = false;
    latch->inner_target = latch->is_followed ? NO_STEP : after_loop;
    latch->target = latch->next;
    latch->next = head;
}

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
        if (steps[i].inner_target > i - length && steps[i].inner_target < i - (i - loop.head) % length)
            steps[i].inner_target += length;
    }
    for (int i = loop.latch; i < loop.latch + added; i += length)
        open_latch(&steps[i], loop.latch + added + 1);
    // The exits find the code after the loop by its address.
    if (loop.latch + added + 1 < plan->count && steps[loop.latch + added + 1].shape != SHAPE_CONTINUE)
        steps[loop.latch + added + 1].is_entry = true;
}

static int copies_for(const struct plan *plan, struct loop loop)
{
    enum operation latch = step_shape(&plan->steps[loop.latch])->operation;
    int length = loop.latch - loop.head + 1, copies = 1;
    if (!loop.has_work || loop.pauses || is_volatile(&plan->region) ||
        (latch != OP_BRANCH && latch != OP_CONTINUE))
        return 1;
    while (copies < MAX_COPIES && copies * length < INSTRUCTIONS_PER_PASS)
        copies *= 2;
    // With a copy for each trip, a short loop ends by falling through, and not by a side exit.
    int trips = plan->steps[loop.latch].trips;
    if (trips && trips <= MAX_COPIES && trips * length <= 2 * INSTRUCTIONS_PER_PASS)
        copies = trips;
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
        plan->steps[head].alignment = loop.has_floating_point ? 64 : 0;
        int copies = copies_for(plan, loop);
        if (copies > 1)
            unroll(plan, loop, copies);
        latch = head;
    }
}
