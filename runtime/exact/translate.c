#include "translate.h"

#include "counters.h"
#include "emit.h"
#include "notes.h"
#include "x86.h"

// Bounds the time to work out a counter, and what a killed thread can have counted ahead.
enum { MAX_DEPTH = 200 };

// How the first thread comes to a new block.
struct arrival {
    bool by_landing;
    uint32_t counted, branch; // by an edge: the site that it has counted ahead, and the branch it tells of
};

static struct plan plan;
static struct block *block;

// The branches inside the block whose target has no code yet.
static struct forward_branch {
    uint8_t *place;
    uint32_t target;
} forward_branches[MAX_BLOCK_SITES];
static int forward_count;

uint64_t fetch_fault_address(void)
{
    return plan.end;
}

static uint32_t site_of(int step)
{
    return block->first_site + step;
}

// The successor that costs nothing. Chains lead forwards or into older blocks, so they have no cycle.
static uint32_t free_successor(int index)
{
    const struct step *step = &plan.steps[index];
    const struct shape *shape = step_shape(step);
    bool next_is_head = index + 1 < plan.count && plan.steps[index + 1].is_loop_head;
    uint32_t next = next_is_head ? NO_SITE : site_of(index + 1);
    if (step->falls_into_copy || step->inverted)
        return next;
    if (is_conditional(shape)) {
        if (step->target <= step->pc)
            return NO_SITE;
        return step->inner_target != NO_STEP && !next_is_head ? site_of(step->inner_target) : next;
    }
    if (is_direct_jump(shape) || shape->operation == OP_CALL)
        return step->known_target;
    return ends_block(shape) || is_call(shape) ? NO_SITE : next;
}

static void describe_sites(void)
{
    for (int i = plan.count - 1; i >= 0; i--) {
        const struct step *step = &plan.steps[i];
        uint32_t next = free_successor(i);
        if (sites[next].depth >= MAX_DEPTH)
            next = NO_SITE;
        bool has_work =
            sites[next].depth || step_shape(step)->work.term_count || step->spins || keeps_notes();
        sites[site_of(i)] = (struct site){
            .flows_to = next,
            .shape = step->shape,
            .is_entry = step->is_entry,
            .spins = step->spins && step->shape >= FIRST_DECODED_SHAPE,
            .inverted = step->inverted,
            .offset = step->pc - plan.start,
            .depth = has_work ? sites[next].depth + 1 : 0,
        };
    }
}

// The branch whose outcome a counter on one of its sides tells a profile: on the side that is not free, or
// else on the side that falls through.
static uint32_t told_branch(uint32_t source, bool is_taken)
{
    if (!keeps_notes() || !is_conditional(shape_at(source)))
        return NO_SITE;
    return !is_taken || sites[source].flows_to == source + 1 ? source : NO_SITE;
}

// Where an edge can go with no counter of its own, or null.
static const uint8_t *free_way_in(uint32_t source, uint32_t target)
{
    uint32_t counted = sites[source].flows_to;
    if (told_branch(source, true))
        return NULL;
    if (counted == target || (!sites[counted].depth && !sites[target].depth))
        return code_at(target);
    return !sites[counted].depth && sites[target].lead ? code_at(target) - sites[target].lead : NULL;
}

static void emit_edge(uint8_t **at, int index, unsigned condition)
{
    const struct step *step = &plan.steps[index];
    uint32_t source = site_of(index), counted = sites[source].flows_to;
    uint32_t target = step->inner_target == NO_STEP ? step->known_target : site_of(step->inner_target);
    uint8_t *place = emit_patchable(at, condition);
    bool is_forward = step->inner_target > index;
    if (is_forward && (counted == target || (!sites[counted].depth && !sites[target].depth))) {
        forward_branches[forward_count++] = (struct forward_branch){place, target};
        return;
    }
    uint32_t edge = add_edge(place, source, step->target);
    const uint8_t *way_in = target && !is_forward ? free_way_in(source, target) : NULL;
    if (way_in)
        link_edge(edge, target >= block->first_site ? block : block_of(target), way_in);
}

// The `call` primes the processor's return predictor with the landing that follows it, and leads to code
// that puts the original return address in its place.
static void emit_call(uint8_t **at, int index)
{
    const struct step *step = &plan.steps[index];
    bool is_direct = step_shape(step)->operation == OP_CALL;
    uint64_t return_address = step->pc + step_shape(step)->length;
    if (!is_direct)
        emit_indirect_target(at, step);
    PUT(at, 0xe8, 0, 0, 0, 0);
    uint8_t *call_distance = *at - 4;
    uint8_t *after_hit = emit_landing_check(at, block, return_address);
    set_distance(call_distance, *at);
    uint8_t *literal_distance = emit_return_address(at, return_address);
    if (is_direct)
        emit_edge(at, index, ALWAYS);
    else
        emit_table_jump(at);
    if (literal_distance) {
        *at += -(uintptr_t)*at % sizeof return_address;
        set_distance(literal_distance, *at);
        put_64(at, return_address);
    }
    land_short_jump(after_hit, *at);
}

static void emit_short_branch(uint8_t **at, int index)
{
    const struct shape *shape = step_shape(&plan.steps[index]);
    if (shape->short_addresses)
        PUT(at, 0x67);
    PUT(at, shape->opcode, 2, 0xeb, 0);
    uint8_t *after_skip = *at;
    emit_edge(at, index, ALWAYS);
    land_short_jump(after_skip, *at);
}

static void emit_step(uint8_t **at, int index)
{
    const struct step *step = &plan.steps[index];
    const struct shape *shape = step_shape(step);
    switch ((enum operation)shape->operation) {
    case OP_PLAIN:
    case OP_PAUSE:
    case OP_FAULT:
    case OP_TRAP:
        emit_copy(at, step, site_of(index));
        break;
    case OP_NOTHING:
        break;
    case OP_BRANCH:
        emit_edge(at, index, (shape->opcode & 0xf) ^ step->inverted);
        break;
    case OP_SHORT_BRANCH:
        emit_short_branch(at, index);
        break;
    case OP_TRANSACTION: // it aborts at once, as it always may
        put_constant(at, RAX, 0);
        __attribute__((fallthrough));
    case OP_JUMP:
    case OP_CONTINUE:
        if (!step->falls_into_copy)
            emit_edge(at, index, ALWAYS);
        break;
    case OP_CALL:
    case OP_INDIRECT_CALL:
        emit_call(at, index);
        break;
    case OP_INDIRECT_JUMP:
        emit_indirect_target(at, step);
        emit_table_jump(at);
        break;
    case OP_RETURN:
        emit_return(at, step);
        break;
    case OP_GUARD:
        emit_guard(at, &plan, step, site_of(index));
        break;
    case OP_SYSCALL:
    case OP_CPUID:
    case OP_USES_GS:
    case OP_FAR:
    case OP_UNKNOWN:
        put_exit(at, EXIT_SITE, site_of(index), near_enter);
    }
}

static struct slack slack_for(uint32_t counter, uint64_t pc, uint64_t block_end)
{
    bool may_look = counter != NO_COUNTER;
    return may_look ? slack_at(pc, block_end) : (struct slack){false, NO_REGISTER};
}

static void align(uint8_t **at, unsigned alignment)
{
    if (alignment)
        put_padding(at, -(uintptr_t)*at & (alignment - 1));
}

// Writes the counter between a site and what comes just before it. A loop's head gets one that its latch
// can share.
static void emit_lead(uint8_t **at, int index, struct arrival from)
{
    const struct step *step = &plan.steps[index];
    uint32_t site = site_of(index);
    uint32_t counter = counter_between(step->is_loop_head ? NO_SITE : site, from.counted, from.branch);
    struct slack slack = slack_for(counter, step->pc, plan.end);
    if (from.by_landing)
        emit_landing_entry(at, counter, slack);
    const uint8_t *start = *at;
    if (!from.by_landing)
        emit_counter(at, counter, slack);
    if (step->is_loop_head) {
        align(at, step->alignment);
        start = *at;
        counter = counter_between(site, NO_SITE, NO_SITE);
        emit_counter(at, counter, slack_for(counter, step->pc, plan.end));
    }
    if (step->is_loop_head || (!sites[from.counted].depth && !from.branch))
        sites[site].lead = *at - start;
}

static const uint8_t *emit_block(struct arrival first)
{
    uint8_t *at = cache_end();
    block = begin_block(plan.start, plan.end - plan.start, plan.count);
    describe_sites();
    forward_count = 0;
    if (first.by_landing)
        emit_landing_check(&at, block, plan.start);
    for (int i = 0; i < plan.count; i++) {
        uint32_t previous = site_of(i - 1);
        if (i == 0)
            emit_lead(&at, i, first);
        else if (is_call(shape_at(previous)))
            emit_lead(&at, i, (struct arrival){.by_landing = true});
        else if (sites[previous].flows_to != site_of(i))
            emit_lead(&at, i,
                      (struct arrival){false, sites[previous].flows_to, told_branch(previous, false)});
        sites[site_of(i)].code = at - cache_base;
        emit_step(&at, i);
    }
    for (int i = 0; i < forward_count; i++)
        set_distance(forward_branches[i].place, code_at(forward_branches[i].target));
    if (keeps_notes())
        note_block(block, &plan);
    publish_block(block, at);
    return cache_base + block->code;
}

// A way into the middle of a block, with a counter of its own.
static const uint8_t *emit_side_entrance(uint32_t site, struct arrival from)
{
    struct block *entered = block_of(site);
    uint64_t pc = entered->start + sites[site].offset;
    uint32_t counter = counter_between(site, from.counted, from.branch);
    if (counter == NO_COUNTER && !from.by_landing)
        return code_at(site);
    struct slack slack = slack_for(counter, pc, entered->start + entered->length);
    uint8_t *start = cache_end(), *at = start;
    if (from.by_landing) {
        emit_landing_check(&at, entered, pc);
        emit_landing_entry(&at, counter, slack);
    } else {
        emit_counter(&at, counter, slack);
    }
    put_jump(&at, code_at(site));
    cache_commit(at);
    return start;
}

enum plan_outcome make_landing(uint64_t pc)
{
    if (has_landing(pc))
        return PLAN_READY;
    enum plan_outcome outcome = plan_block(&plan, pc);
    if (outcome == PLAN_READY)
        emit_block((struct arrival){.by_landing = true});
    else if (outcome == PLAN_EXISTS)
        emit_side_entrance(find_site(pc), (struct arrival){.by_landing = true});
    return outcome == PLAN_EXISTS ? PLAN_READY : outcome;
}

uint32_t make_site(uint64_t pc)
{
    if (!find_site(pc))
        make_landing(pc);
    return find_site(pc);
}

enum plan_outcome make_link(uint32_t edge)
{
    if (is_linked(edge))
        return PLAN_READY;
    uint32_t source = edges[edge].source, target = find_site(edges[edge].target);
    struct arrival from = {false, sites[source].flows_to, told_branch(source, true)};
    if (target) {
        const uint8_t *way_in = free_way_in(source, target);
        link_edge(edge, block_of(target), way_in ? way_in : emit_side_entrance(target, from));
        return PLAN_READY;
    }
    enum plan_outcome outcome = plan_block(&plan, edges[edge].target);
    if (outcome == PLAN_READY) {
        const uint8_t *start = emit_block(from);
        link_edge(edge, block, start);
    }
    return outcome;
}
