#include "plan.h"

#include "guest.h"
#include "loops.h"

enum {
    MAX_INSTRUCTIONS = 400,
    LOOK_AHEAD = 48, // past code that is already translated, for a loop that is worth a copy
    SHORT_TAIL = 4,  // a copy of so few instructions is cheaper than a jump to them
    SHORT_ENTRY = 12,
};

static uint8_t source[MAX_INSTRUCTIONS * MAX_INSTRUCTION_BYTES + 2 * sizeof(struct step)];

// Copies more of the code, a little at a time since most blocks are short. Returns the new end.
static uint64_t fetch(const struct plan *plan, uint64_t fetched, uint64_t wanted, enum plan_outcome *lack)
{
    const uint64_t chunk = 128;
    while (fetched < wanted) {
        const struct region *region = fetched < plan->region.end ? &plan->region : code_region(fetched);
        uint64_t end = smaller(round_down(fetched + chunk, chunk), plan->start + sizeof source);
        *lack = region ? PLAN_UNREADABLE : PLAN_NOT_CODE;
        if (!region || !copy_guest(source + (fetched - plan->start), (const void *)fetched, end - fetched))
            break;
        fetched = end;
    }
    return fetched;
}

static void add_step(struct plan *plan, uint32_t shape, uint64_t pc)
{
    struct step *step = &plan->steps[plan->count++];
    *step = (struct step){.shape = shape, .pc = pc, .target = pc, .inner_target = NO_STEP};
    step->is_entry = shape != SHAPE_CONTINUE;
    __builtin_memcpy(step->bytes, source + (pc - plan->start), sizeof step->bytes);
    if (shapes[shape].relative_bytes)
        step->target = relative_target(&shapes[shape], step->bytes, pc);
}

// Decodes up to the end of the run. Returns the first step that is already translated, or NO_STEP.
static int decode_run(struct plan *plan, enum plan_outcome *lack)
{
    uint64_t pc = plan->start, fetched = pc;
    int known = NO_STEP;
    while (plan->count < MAX_INSTRUCTIONS && pc < plan->region.end) {
        if (fetched < pc + MAX_INSTRUCTION_BYTES)
            fetched = fetch(plan, fetched, pc + MAX_INSTRUCTION_BYTES, lack);
        uint32_t shape = pc < fetched ? shape_of(source + (pc - plan->start), fetched - pc) : SHAPE_NONE;
        if (shape == SHAPE_NONE) {
            plan->end = fetched;
            break;
        }
        if (known == NO_STEP && find_site(pc))
            known = plan->count;
        // A call has one translation, so that the processor's prediction of its return holds.
        bool repeats_call = known != NO_STEP && is_call(&shapes[shape]) && find_site(pc);
        if (repeats_call || (known != NO_STEP && plan->count > known + LOOK_AHEAD))
            break;
        add_step(plan, shape, pc);
        pc += shapes[shape].length;
        if (ends_block(&shapes[shape]))
            break;
    }
    return known;
}

static int step_at(const struct plan *plan, uint64_t pc)
{
    int low = 0, high = plan->count - 1;
    while (low < high) {
        int middle = (low + high) / 2;
        if (plan->steps[middle].pc < pc)
            low = middle + 1;
        else
            high = middle;
    }
    return plan->steps[low].pc == pc && plan->steps[low].is_entry ? low : NO_STEP;
}

// Code that has a translation is copied again only to keep a loop in one piece, or to save a jump.
static int steps_to_keep(const struct plan *plan, int known)
{
    int kept = known;
    for (int i = known; i < plan->count; i++) {
        const struct step *step = &plan->steps[i];
        if (is_direct_jump(step_shape(step)) && step->target >= plan->start &&
            step->target < plan->steps[known].pc)
            kept = i + 1;
    }
    bool ends = plan->count && ends_block(step_shape(&plan->steps[plan->count - 1]));
    return ends && plan->count - kept <= (known ? SHORT_TAIL : SHORT_ENTRY) ? plan->count : kept;
}

static void close_run(struct plan *plan)
{
    const struct step *last = &plan->steps[plan->count - 1];
    plan->end = last->pc + step_shape(last)->length;
    if (!ends_block(step_shape(last)) || step_shape(last)->operation == OP_TRAP)
        add_step(plan, SHAPE_CONTINUE, plan->end);
    if (last->shape == SHAPE_UNKNOWN)
        plan->end++;
}

static void resolve_targets(struct plan *plan)
{
    for (int i = 0; i < plan->count; i++) {
        struct step *step = &plan->steps[i];
        bool is_inside = step->target >= plan->start && step->target < plan->end;
        if (!is_direct_jump(step_shape(step)) && step_shape(step)->operation != OP_CALL)
            continue;
        step->inner_target = is_inside && !is_call(step_shape(step)) ? step_at(plan, step->target) : NO_STEP;
        if (step->inner_target == NO_STEP)
            step->known_target = find_site(step->target);
        else if (step->inner_target <= i)
            plan->steps[step->inner_target].is_loop_head = true;
    }
}

// In code that any store may change, a guard stands wherever a thread can come in, and after each store.
static void add_guards(struct plan *plan)
{
    static bool needs_guard[MAX_INSTRUCTIONS + 1];
    int total = plan->count;
    for (int i = 0; i < plan->count; i++) {
        const struct shape *before = step_shape(&plan->steps[i ? i - 1 : 0]);
        needs_guard[i] =
            !i || before->may_change_code || is_call(before) || is_call(step_shape(&plan->steps[i]));
    }
    for (int i = 0; i < plan->count; i++) {
        int target =
            is_direct_jump(step_shape(&plan->steps[i])) ? step_at(plan, plan->steps[i].target) : NO_STEP;
        if (target != NO_STEP)
            needs_guard[target] = true;
    }
    for (int i = 0; i < plan->count; i++)
        total += needs_guard[i] &= plan->steps[i].is_entry;
    uint64_t end = plan->end;
    for (int from = plan->count - 1, to = total; from >= 0; from--) {
        struct step step = plan->steps[from];
        step.is_entry = false;
        plan->steps[--to] = step;
        if (needs_guard[from]) {
            plan->steps[--to] = (struct step){.shape = SHAPE_GUARD,
                                              .pc = step.pc,
                                              .inner_target = NO_STEP,
                                              .guarded_bytes = end - step.pc,
                                              .is_entry = true};
            end = step.pc;
        }
    }
    plan->count = total;
}

enum plan_outcome plan_block(struct plan *plan, uint64_t pc)
{
    const struct region *region = code_region(pc);
    enum plan_outcome lack = PLAN_NOT_CODE;
    plan->count = 0;
    plan->start = plan->end = pc;
    plan->source = source;
    if (!region)
        return lack;
    plan->region = *region;
    int known = decode_run(plan, &lack);
    if (known != NO_STEP)
        plan->count = steps_to_keep(plan, known);
    if (!plan->count)
        return known == NO_STEP ? lack : PLAN_EXISTS;
    close_run(plan);
    const struct region *last_region = code_region(plan->end - 1);
    plan->region.writable |= last_region && is_volatile(last_region);
    if (is_volatile(&plan->region))
        add_guards(plan);
    resolve_targets(plan);
    shape_loops(plan);
    return PLAN_READY;
}
