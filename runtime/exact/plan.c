#include "plan.h"

#include "guest.h"
#include "index.h"
#include "spans.h"

// What follows a conditional branch may never run, but translating it now saves a trip to the translator.
enum { BRANCHES_PER_BLOCK = 24 };

// Copies what can be read of an instruction, and returns how much that is.
static size_t fetch(struct plan *plan, struct step *step, enum plan_outcome *lack)
{
    uint64_t pc = step->pc, page = round_down(pc, PAGE_BYTES);
    if (page == plan->readable_page && pc + sizeof step->bytes <= page + PAGE_BYTES) {
        __builtin_memcpy(step->bytes, (const void *)pc, sizeof step->bytes);
        return MAX_INSTRUCTION_BYTES;
    }
    size_t fetched = 0;
    while (fetched < MAX_INSTRUCTION_BYTES) {
        size_t bytes = smaller(MAX_INSTRUCTION_BYTES - fetched, PAGE_BYTES - (pc + fetched) % PAGE_BYTES);
        *lack = code_region(pc + fetched) ? PLAN_UNREADABLE : PLAN_NOT_CODE;
        if (*lack == PLAN_NOT_CODE || !copy_guest(step->bytes + fetched, (const void *)(pc + fetched), bytes))
            break;
        plan->readable_page = page;
        fetched += bytes;
    }
    return fetched;
}

static struct step *blank_step(struct plan *plan, uint32_t shape, uint64_t pc)
{
    struct step *step = &plan->steps[plan->count];
    *step = (struct step){.shape = shape, .pc = pc, .target = pc, .next = pc, .inner_target = NO_STEP};
    return step;
}

enum plan_outcome add_instruction(struct plan *plan, uint64_t pc)
{
    enum plan_outcome lack = PLAN_NOT_CODE;
    struct step *step = blank_step(plan, SHAPE_NONE, pc);
    size_t available = fetch(plan, step, &lack);
    step->shape = available ? shape_of(step->bytes, available) : SHAPE_NONE;
    if (step->shape == SHAPE_NONE) {
        plan->fault_address = pc + available;
        return lack;
    }
    const struct shape *shape = step_shape(step);
    step->next = pc + shape->length;
    step->is_entry = true;
    if (shape->relative_bytes)
        step->target = relative_target(shape, step->bytes, pc);
    // An instruction may reach into memory of another kind.
    if (pc < plan->region.end && step->next > plan->region.end)
        plan->region.writable |= is_volatile(code_region(plan->region.end));
    plan->count++;
    return PLAN_READY;
}

enum plan_outcome begin_plan(struct plan *plan, uint64_t pc)
{
    const struct region *region = code_region(pc);
    plan->count = 0;
    plan->readable_page = 1;
    plan->fault_address = pc;
    if (!region)
        return PLAN_NOT_CODE;
    plan->region = *region;
    return add_instruction(plan, pc);
}

// In code that any store may change, a guard stands wherever a thread can come in, and after each store.
static void add_guards(struct plan *plan, bool is_trace)
{
    static int new_index[MAX_PLANNED_INSTRUCTIONS + 2];
    struct step *steps = plan->steps;
    int total = 0;
    for (int i = 0; i < plan->count; i++) {
        const struct step *before = &steps[i ? i - 1 : 0];
        bool is_break = before->pc + step_shape(before)->length != steps[i].pc || is_call(step_shape(before));
        steps[i].is_entry =
            steps[i].shape != SHAPE_CONTINUE &&
            (!i || is_break || step_shape(before)->may_change_code || (is_trace && steps[i].is_entry));
        new_index[i] = total;
        total += 1 + steps[i].is_entry;
    }
    for (int from = plan->count - 1, bytes = 0; from >= 0; from--) {
        struct step step = steps[from], *to = &steps[new_index[from]];
        bytes += step_shape(&step)->length;
        if (step.inner_target != NO_STEP)
            step.inner_target = new_index[step.inner_target];
        if (step.is_entry) {
            *to++ = (struct step){.shape = SHAPE_GUARD,
                                  .pc = step.pc,
                                  .next = step.pc,
                                  .inner_target = NO_STEP,
                                  .guarded_bytes = bytes,
                                  .is_entry = true,
                                  .is_loop_head = step.is_loop_head};
            step.is_entry = step.is_loop_head = false;
            bytes = 0;
        }
        *to = step;
    }
    plan->count = total;
}

void finish_plan(struct plan *plan, bool is_trace)
{
    const struct step *last = last_step(plan);
    if (!ends_block(step_shape(last)) || last->is_followed || step_shape(last)->operation == OP_TRAP) {
        blank_step(plan, SHAPE_CONTINUE, last->next);
        plan->count++;
    }
    mark_spans(plan);
    for (int i = 0; i < plan->count; i++) {
        struct step *step = &plan->steps[i];
        if (is_trace && has_edge(step) && !is_call(step_shape(step)) && !step->inlined)
            step->inner_target = step_at(plan, step->target);
        if (step->inner_target != NO_STEP)
            plan->steps[step->inner_target].is_loop_head |= step->inner_target <= i;
        else if (is_trace && has_edge(step))
            step->known_target = find_trace_entry(step->target);
    }
    if (is_volatile(&plan->region))
        add_guards(plan, is_trace);
}

int step_at(const struct plan *plan, uint64_t pc)
{
    for (int i = 0; i < plan->count; i++)
        if (plan->steps[i].pc == pc && plan->steps[i].is_entry)
            return i;
    return NO_STEP;
}

enum plan_outcome plan_block(struct plan *plan, uint64_t pc)
{
    enum plan_outcome outcome = begin_plan(plan, pc);
    if (outcome != PLAN_READY)
        return outcome;
    for (int branches = 0; plan->count < MAX_PLANNED_INSTRUCTIONS;) {
        const struct step *last = last_step(plan);
        branches += is_conditional(step_shape(last));
        if (ends_block(step_shape(last)) || branches > BRANCHES_PER_BLOCK || last->next >= plan->region.end ||
            find_cold_entry(last->next) || add_instruction(plan, last->next) != PLAN_READY)
            break;
    }
    finish_plan(plan, false);
    return PLAN_READY;
}
