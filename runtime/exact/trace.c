#include "trace.h"

#include "guest.h"
#include "index.h"
#include "loops.h"
#include "map.h"

enum {
    WARM = 256,       // how often a path must have run to be part of a trace
    SHORT_COPY = 8,   // so few instructions of another trace are copied, if that saves a jump to them
    MAX_INLINED = 64, // instructions for one call
    MAX_INLINE_DEPTH = 3,
    CERTAIN = 1 << 16,
    // Leaving an inlined function by a side exit costs a mispredicted return.
    LEAST_INLINED_CHANCE = CERTAIN / 100 * 90,
};

struct tracer {
    struct plan *plan;
    const uint64_t *ticks;
    uint32_t chance; // that a thread which entered the function being inlined gets this far
    int limit;
    bool is_disturbed; // a return address of the inlined calls may have changed
};

struct odds {
    uint64_t jumps, falls;
};

static struct map distrusted;

void distrust(uint64_t pc)
{
    map_put(&distrusted, pc, true);
}

// Of a list of inflows, those that lead to the sites from `first` to `last`.
static uint64_t sum_of(const struct tracer *tracer, uint32_t list, uint32_t first, uint32_t last)
{
    uint64_t sum = 0;
    for (; list; list = inflows[list].next)
        if (inflows[list].site >= first && inflows[list].site <= last)
            sum += tracer->ticks[inflows[list].counter];
    return sum;
}

// What came into the cold block since its last counter, and has not jumped out, fell through.
static struct odds odds_of(const struct tracer *tracer, const struct step *step)
{
    uint32_t branch = find_cold_instruction(step->pc), first = branch;
    if (!branch)
        return (struct odds){0, 0};
    const struct block *block = block_of(branch);
    uint64_t jumps = sum_of(tracer, sites[branch].jumps, NO_SITE, NO_SITE), left = jumps;
    while (first > block->first_site && sites[first - 1].flows_to == first)
        left += sum_of(tracer, sites[--first].jumps, NO_SITE, NO_SITE);
    uint64_t came = sum_of(tracer, block->inflows, first, branch);
    return (struct odds){jumps, came - smaller(came, left)};
}

static void invert(struct step *step, struct odds *odds)
{
    uint64_t target = step->target;
    step->target = step->next;
    step->next = target;
    step->inverted = true;
    *odds = (struct odds){odds->falls, odds->jumps};
}

// A site keeps its address as a distance from the start of its block.
static bool may_include(const struct plan *plan, uint64_t pc)
{
    if (!fits_32_bits((int64_t)(pc - plan->steps[0].pc)))
        return false;
    if (pc >= plan->region.start && pc < plan->region.end)
        return true;
    const struct region *region = code_region(pc);
    return region && is_fixed(region) && is_fixed(&plan->region);
}

static bool extend(struct tracer *tracer, uint64_t pc)
{
    struct plan *plan = tracer->plan;
    return plan->count < tracer->limit && may_include(plan, pc) && add_instruction(plan, pc) == PLAN_READY;
}

// A linker's stub for a call into a library: a jump through a slot, then a push or padding. The flags mean
// nothing there, since the dynamic loader may come in between.
static bool is_library_stub(const struct step *step)
{
    const struct shape *shape = step_shape(step);
    const uint8_t *after = step->bytes + shape->length;
    bool is_padded = (after[0] == 0x66 && (after[1] == 0x90 || after[1] == 0x0f)) ||
                     (after[0] == 0x0f && after[1] == 0x1f);
    return shape->operation == OP_INDIRECT_JUMP && shape->rip_relative && !shape->uses_fs &&
           (after[0] == 0x68 || is_padded);
}

static bool follow_jump(const struct plan *plan, struct step *step)
{
    uint64_t destination = step->target;
    if (step_shape(step)->operation != OP_JUMP) {
        if (!is_fixed(&plan->region) || !is_library_stub(step) || map_get(&distrusted, step->pc) ||
            !copy_guest(&destination, (const void *)step->target, sizeof destination) ||
            !fits_32_bits((int64_t)destination) || !fits_32_bits((int64_t)step->target) ||
            !may_include(plan, destination) || !frees_all_flags(sites[find_cold_entry(destination)].slack))
            return false;
        step->is_checked = true;
    }
    step->is_followed = true;
    step->next = destination;
    return true;
}

static bool was_planned(const struct plan *plan, int since, uint64_t pc)
{
    for (int i = since; i < plan->count; i++)
        if (plan->steps[i].pc == pc)
            return true;
    return false;
}

static bool take_likely_side(struct tracer *tracer, struct step *step)
{
    struct odds odds = odds_of(tracer, step);
    if (odds.jumps > odds.falls)
        invert(step, &odds);
    if (odds.falls < WARM)
        return false;
    tracer->chance =
        tracer->chance * smaller(odds.falls * CERTAIN / (odds.falls + odds.jumps), CERTAIN) / CERTAIN;
    return tracer->chance >= LEAST_INLINED_CHANCE;
}

// Adds the likely path through the function that the last step calls. False if that has no end in sight.
static bool inline_body(struct tracer *tracer, uint8_t depth)
{
    struct plan *plan = tracer->plan;
    struct step *call = last_step(plan);
    uint64_t return_address = call->next;
    int first = plan->count, pushed = 0;
    call->is_followed = true;
    call->next = call->target;
    while (fits_32_bits((int64_t)return_address) && extend(tracer, last_step(plan)->next)) {
        struct step *step = last_step(plan);
        const struct shape *shape = step_shape(step);
        step->is_entry = false;
        step->inlined = depth;
        if (shape->operation == OP_RETURN) {
            step->is_followed = true;
            step->is_checked = tracer->is_disturbed || pushed;
            step->next = return_address;
            tracer->is_disturbed |= step->is_checked;
            return shape->opcode == 0xc3 && !map_get(&distrusted, step->pc);
        }
        pushed += shape->pushes;
        tracer->is_disturbed |= pushed < 0 || shape->disturbs_stack;
        bool goes_on = shape->operation <= OP_NOTHING;
        if (shape->operation == OP_BRANCH)
            goes_on = take_likely_side(tracer, step) && !was_planned(plan, first, step->next);
        else if (shape->operation == OP_CALL)
            goes_on = depth < MAX_INLINE_DEPTH && inline_body(tracer, depth + 1);
        else if (!goes_on)
            goes_on = follow_jump(plan, step);
        if (!goes_on)
            break;
    }
    return false;
}

static void try_to_inline(struct tracer *tracer)
{
    struct plan *plan = tracer->plan;
    struct step call = *last_step(plan);
    int count = plan->count;
    struct tracer inner = {plan, tracer->ticks, CERTAIN, (int)smaller(count + MAX_INLINED, tracer->limit),
                           false};
    if (is_fixed(&plan->region) && !inline_body(&inner, 1)) {
        plan->count = count;
        *last_step(plan) = call;
    }
}

static bool has_entry(const struct plan *plan, uint64_t pc)
{
    return step_at(plan, pc) != NO_STEP || find_trace_entry(pc);
}

// The trace goes on along the likelier side, unless that has a place already. False if neither side is warm.
static bool choose_side(const struct tracer *tracer, struct step *step)
{
    struct odds odds = odds_of(tracer, step);
    bool jumps_more = odds.jumps > odds.falls;
    bool is_placed = has_entry(tracer->plan, jumps_more ? step->target : step->next);
    if (step_shape(step)->operation == OP_BRANCH && jumps_more != is_placed &&
        larger(odds.jumps, odds.falls) >= WARM)
        invert(step, &odds);
    step->trips = smaller((odds.jumps + odds.falls + odds.falls / 2) / larger(odds.falls, 1), UINT8_MAX);
    step->jumps_often = 2 * odds.jumps > odds.falls;
    return odds.falls >= WARM;
}

// Decides how the path goes on from the last step. False if it ends there.
static bool steer(struct tracer *tracer)
{
    struct step *step = last_step(tracer->plan);
    const struct shape *shape = step_shape(step);
    if (is_conditional(shape))
        return choose_side(tracer, step);
    if (shape->operation == OP_CALL)
        try_to_inline(tracer);
    return !ends_block(shape) || follow_jump(tracer->plan, step);
}

// Copies the end of another trace if that is short and leaves by an indirect branch.
static void copy_short_tail(struct tracer *tracer)
{
    struct plan *plan = tracer->plan;
    int count = plan->count;
    while (plan->count < count + SHORT_COPY && extend(tracer, last_step(plan)->next)) {
        enum operation operation = step_shape(last_step(plan))->operation;
        last_step(plan)->is_entry = false;
        if (operation == OP_RETURN || (operation == OP_INDIRECT_JUMP && !is_library_stub(last_step(plan))))
            return;
        if (operation > OP_NOTHING)
            break;
    }
    plan->count = count;
}

// Only where cold code has been jumped to, and at each call, may other blocks come in. A call has one
// translation in traces, so that the processor's prediction of its return holds.
static bool deserves_entry(const struct plan *plan)
{
    const struct step *step = &plan->steps[plan->count - 1], *before = step - 1;
    bool is_return_address =
        makes_call(before) || (before->is_followed && step_shape(before)->operation == OP_RETURN);
    return is_call(step_shape(step)) || is_return_address || before->is_followed || before->inverted ||
           sites[find_cold_entry(step->pc)].is_target;
}

enum plan_outcome plan_trace(struct plan *plan, uint64_t pc, const uint64_t *ticks)
{
    struct tracer tracer = {plan, ticks, CERTAIN, MAX_PLANNED_INSTRUCTIONS, false};
    enum plan_outcome outcome = begin_plan(plan, pc);
    if (outcome != PLAN_READY)
        return outcome;
    while (steer(&tracer)) {
        pc = last_step(plan)->next;
        if (has_entry(plan, pc)) {
            copy_short_tail(&tracer);
            break;
        }
        if (!extend(&tracer, pc))
            break;
        last_step(plan)->is_entry = deserves_entry(plan);
    }
    finish_plan(plan, true);
    shape_loops(plan);
    return PLAN_READY;
}
