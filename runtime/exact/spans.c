// They are remembered by address, since a block may hold only a piece of one.
#include "spans.h"

#include "slots.h"

enum { MAX_SPANS = 4096, LONGEST_LOOP_BYTES = 96 };
enum { WAIT_LOOP = 1, UNCOUNTED = 2 };

static struct span {
    uint64_t start, end;
    unsigned role;
} spans[MAX_SPANS];
static int span_count;

static unsigned roles_within(uint64_t start, uint64_t end)
{
    unsigned roles = 0;
    for (int i = 0; i < span_count; i++)
        if (spans[i].start < end && spans[i].end > start)
            roles |= spans[i].role;
    return roles;
}

static bool add_span(struct span span)
{
    if (span_count == MAX_SPANS)
        return false;
    spans[span_count++] = span;
    cache_invalidate(span.start, span.end);
    return true;
}

long leave_uncounted(uint64_t start, uint64_t end)
{
    lock();
    const struct region *region = code_region(start);
    long result = !region || end < start || end > region->end      ? -EINVAL
                  : add_span((struct span){start, end, UNCOUNTED}) ? 0
                                                                   : -ENOSPC;
    unlock();
    return result;
}

static void look_for_loop(uint64_t pause)
{
    static struct plan ahead;
    for (bool goes_on = begin_plan(&ahead, pause) == PLAN_READY; goes_on;) {
        const struct step *step = last_step(&ahead);
        const struct shape *shape = step_shape(step);
        if (is_direct_jump(shape) && step->target <= pause &&
            step->next - step->target <= LONGEST_LOOP_BYTES) {
            add_span((struct span){step->target, step->next, WAIT_LOOP});
            return;
        }
        goes_on = !ends_block(shape) && step->next < pause + LONGEST_LOOP_BYTES &&
                  add_instruction(&ahead, step->next) == PLAN_READY;
    }
}

void mark_spans(struct plan *plan)
{
    struct step *end = plan->steps + plan->count;
    for (const struct step *step = plan->steps; step < end && wanted_kinds & KIND_BIT(spin_instructions);
         step++)
        if (step_shape(step)->operation == OP_PAUSE && !roles_within(step->pc, step->pc + 1))
            look_for_loop(step->pc);
    uint64_t page = 1;
    bool is_near = false;
    for (struct step *step = plan->steps; step < end && span_count; step++) {
        if (round_down(step->pc, PAGE_BYTES) != page) {
            page = round_down(step->pc, PAGE_BYTES);
            is_near = roles_within(page, page + PAGE_BYTES);
        }
        unsigned roles = is_near ? roles_within(step->pc, step->pc + 1) : 0;
        step->spins = roles == WAIT_LOOP;
        step->is_uncounted = roles & UNCOUNTED;
    }
}

void forget_spans(uint64_t start, uint64_t end)
{
    for (int i = span_count - 1; i >= 0; i--)
        if (spans[i].start < end && spans[i].end > start)
            spans[i] = spans[--span_count];
}
