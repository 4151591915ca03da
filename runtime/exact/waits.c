// They are remembered by address, since a block may hold only a piece of one.
#include "waits.h"

#include "slots.h"

enum { MAX_LOOPS = 4096, LONGEST_LOOP_BYTES = 96 };

static struct span {
    uint64_t start, end;
} loops[MAX_LOOPS];
static int loop_count;

static bool is_waiting(uint64_t pc)
{
    for (int i = 0; i < loop_count; i++)
        if (pc >= loops[i].start && pc < loops[i].end)
            return true;
    return false;
}

static bool any_loop_near(uint64_t pc)
{
    for (int i = 0; i < loop_count; i++)
        if (pc + PAGE_BYTES > loops[i].start && pc < loops[i].end + PAGE_BYTES)
            return true;
    return false;
}

static void look_for_loop(uint64_t pause)
{
    static struct plan ahead;
    for (bool goes_on = begin_plan(&ahead, pause) == PLAN_READY; goes_on && loop_count < MAX_LOOPS;) {
        const struct step *step = last_step(&ahead);
        const struct shape *shape = step_shape(step);
        if (is_direct_jump(shape) && step->target <= pause &&
            step->next - step->target <= LONGEST_LOOP_BYTES) {
            loops[loop_count++] = (struct span){step->target, step->next};
            cache_invalidate(step->target, step->next);
            return;
        }
        goes_on = !ends_block(shape) && step->next < pause + LONGEST_LOOP_BYTES &&
                  add_instruction(&ahead, step->next) == PLAN_READY;
    }
}

void mark_wait_loops(struct plan *plan)
{
    if (!(wanted_kinds & KIND_BIT(spin_instructions)))
        return;
    for (const struct step *step = plan->steps; step < plan->steps + plan->count; step++)
        if (step_shape(step)->operation == OP_PAUSE && !is_waiting(step->pc))
            look_for_loop(step->pc);
    uint64_t page = 1;
    bool is_near = false;
    for (struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (round_down(step->pc, PAGE_BYTES) != page)
            is_near = any_loop_near(page = round_down(step->pc, PAGE_BYTES));
        step->spins = is_near && is_waiting(step->pc);
    }
}

void forget_wait_loops(uint64_t start, uint64_t end)
{
    for (int i = loop_count - 1; i >= 0; i--)
        if (loops[i].start < end && loops[i].end > start)
            loops[i] = loops[--loop_count];
}
