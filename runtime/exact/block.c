#include "block.h"

#include "counters.h"
#include "emit.h"
#include "index.h"
#include "model/model.h"
#include "notes.h"
#include "x86.h"

// Bounds the time to work out a counter, and what a killed thread can have counted ahead.
enum { MAX_DEPTH = 200 };

struct writer {
    const struct plan *plan;
    struct block *block;
    uint8_t *at;
    int later_count;
};

// The branches of the block under way whose target has no code yet: a site, or that site's exit.
static struct later {
    uint8_t *place;
    uint32_t site;
    bool to_exit;
} laters[MAX_BLOCK_SITES];

static uint32_t site_of(const struct writer *writer, int step)
{
    return writer->block->first_site + step;
}

// The successor that costs nothing. Chains lead forwards or into older blocks, so they have no cycle.
static uint32_t free_successor(const struct writer *writer, int index)
{
    const struct step *step = &writer->plan->steps[index];
    const struct shape *shape = step_shape(step);
    bool next_is_head = index + 1 < writer->plan->count && step[1].is_loop_head;
    uint32_t next = next_is_head ? NO_SITE : site_of(writer, index + 1);
    if (!has_edge(step))
        return step->is_followed || !(ends_block(shape) || is_call(shape)) ? next : NO_SITE;
    if (!writer->block->is_trace)
        return is_conditional(shape) ? next : NO_SITE;
    uint32_t target = step->inner_target > index ? site_of(writer, step->inner_target) : step->known_target;
    if (!is_conditional(shape) || step->jumps_often)
        return step->inlined ? NO_SITE : target;
    return next;
}

// What is free before a step, given what is after it. It may rest only on code that cannot change without
// the block's being dropped.
static void find_slack(const struct writer *writer, const struct step *step, struct slack *slack,
                       uint16_t *free_registers)
{
    const struct shape *shape = step_shape(step);
    bool runs_on = shape->operation <= OP_PAUSE || (step->is_followed && !step->is_checked);
    if (!runs_on) {
        bool only_jumps =
            has_edge(step) && !is_conditional(shape) && writer->block->is_trace && writer->block->is_fixed;
        uint32_t target = only_jumps ? find_entry(step->target) : NO_SITE;
        bool checks_slot = step->is_checked && shape->operation == OP_INDIRECT_JUMP;
        *slack = target && block_of(target)->is_fixed
                     ? sites[target].slack
                     : (struct slack){.flags = checks_slot, .carry = checks_slot};
    }
    slack->flags = (slack->flags || shape->overwrites_flags) && !shape->reads_flags;
    slack->carry = (slack->carry || shape->overwrites_carry) && !shape->reads_carry;
    // The handler of a fault may look at any register.
    *free_registers = !runs_on || shape->may_fault ? 0 : *free_registers & ~shape->used;
    if (runs_on && shape->overwritten != NO_REGISTER)
        *free_registers |= 1U << shape->overwritten;
    slack->has_register = *free_registers != 0;
    slack->reg = *free_registers ? __builtin_ctz(*free_registers) : 0;
}

static bool is_silent(const struct step *step)
{
    enum operation operation = step_shape(step)->operation;
    return operation == OP_NOTHING || (step->is_followed && is_direct_jump(step_shape(step)));
}

static void describe_sites(const struct writer *writer)
{
    struct slack slack = {0};
    uint16_t free_registers = 0;
    for (int i = writer->plan->count - 1; i >= 0; i--) {
        const struct step *step = &writer->plan->steps[i];
        uint32_t next = free_successor(writer, i);
        // Uncounted code reads the running totals, so nothing may be counted ahead there.
        if (sites[next].depth >= MAX_DEPTH || (step->is_uncounted && sites[next].depth))
            next = NO_SITE;
        bool has_work = sites[next].depth ||
                        (!step->is_uncounted && (step_shape(step)->work->term_count || step->spins)) ||
                        keeps_notes();
        find_slack(writer, step, &slack, &free_registers);
        sites[site_of(writer, i)] = (struct site){
            .flows_to = next,
            .offset = (int32_t)(step->pc - writer->block->start),
            .shape = step->shape,
            .is_entry = step->is_entry,
            .is_uncounted = step->is_uncounted,
            .is_silent = is_silent(step),
            .spins = step->spins && step->shape >= FIRST_DECODED_SHAPE,
            .depth = has_work ? sites[next].depth + 1 : 0,
            .inlined = step->inlined,
            .slack = slack,
        };
    }
}

// The branch whose outcome a counter on one of its sides tells a profile: on the side that is not free, or
// else on the side that falls through.
static uint32_t told_branch(uint32_t source, bool jumps)
{
    if (!keeps_notes() || !is_conditional(shape_at(source)))
        return NO_SITE;
    return !jumps || sites[source].flows_to == source + 1 ? source : NO_SITE;
}

static bool needs_no_counter(uint32_t source, uint32_t target)
{
    uint32_t counted = sites[source].flows_to;
    return !told_branch(source, true) &&
           (counted == target || (!sites[counted].depth && !sites[target].depth));
}

static bool is_cold_branch(uint32_t site)
{
    return is_conditional(shape_at(site)) && !block_of(site)->is_trace;
}

// Where an edge can enter a trace with no code of its own, or null.
static const uint8_t *free_way_in(uint32_t source, uint32_t target)
{
    if (sites[source].inlined)
        return NULL;
    if (needs_no_counter(source, target))
        return code_at(target);
    bool may_share = sites[target].lead && !sites[sites[source].flows_to].depth && !told_branch(source, true);
    return may_share ? code_at(target) - sites[target].lead : NULL;
}

static void write_edge(struct writer *writer, int index, unsigned condition)
{
    const struct step *step = &writer->plan->steps[index];
    uint32_t source = site_of(writer, index);
    uint32_t target =
        step->inner_target == NO_STEP ? step->known_target : site_of(writer, step->inner_target);
    uint8_t *place = emit_patchable(&writer->at, condition);
    bool is_forward = step->inner_target > index;
    if (is_forward && needs_no_counter(source, target)) {
        laters[writer->later_count++] = (struct later){place, target, false};
        return;
    }
    uint32_t edge = add_edge(place, source, step->target);
    const uint8_t *way_in = target && !is_forward ? free_way_in(source, target) : NULL;
    if (way_in)
        link_edge(edge, step->known_target ? block_of(target) : writer->block, way_in);
}

static void write_indirect_target(struct writer *writer, int index)
{
    emit_indirect_target(&writer->at, &writer->plan->steps[index]);
    if (is_modelling())
        capture_target(&writer->at, &writer->plan->steps[index], site_of(writer, index));
}

// The `call` primes the processor's return predictor with the landing that follows it, and leads to code
// that puts the original return address in its place.
static void write_call(struct writer *writer, int index)
{
    const struct step *step = &writer->plan->steps[index];
    uint8_t **at = &writer->at;
    if (!has_edge(step))
        write_indirect_target(writer, index);
    PUT(at, 0xe8, 0, 0, 0, 0);
    uint8_t *call_distance = *at - 4;
    uint8_t *after_hit = emit_landing_check(at, writer->block, step->next);
    set_distance(call_distance, *at);
    uint8_t *literal_distance = emit_return_address(at, step->next);
    if (has_edge(step))
        write_edge(writer, index, ALWAYS);
    else
        emit_table_jump(at, step);
    if (literal_distance) {
        *at += -(uintptr_t)*at % sizeof step->next;
        set_distance(literal_distance, *at);
        put_64(at, step->next);
    }
    land_short_jump(after_hit, *at);
}

static void write_short_branch(struct writer *writer, int index)
{
    const struct shape *shape = step_shape(&writer->plan->steps[index]);
    if (shape->short_addresses)
        PUT(&writer->at, 0x67);
    PUT(&writer->at, shape->opcode, 2, 0xeb, 0);
    uint8_t *after_skip = writer->at;
    write_edge(writer, index, ALWAYS);
    land_short_jump(after_skip, writer->at);
}

static void write_followed(struct writer *writer, int index)
{
    const struct step *step = &writer->plan->steps[index];
    uint8_t *place = emit_followed(&writer->at, step);
    // After a side exit the function returns in earnest, and should come back to this trace.
    if (step_shape(step)->operation == OP_RETURN)
        drop_landing(step->next);
    if (place)
        laters[writer->later_count++] = (struct later){place, site_of(writer, index), true};
}

static void write_step(struct writer *writer, int index)
{
    const struct step *step = &writer->plan->steps[index];
    const struct shape *shape = step_shape(step);
    uint8_t **at = &writer->at;
    switch ((enum operation)shape->operation) {
    case OP_PLAIN:
    case OP_PAUSE:
    case OP_FAULT:
    case OP_TRAP:
        emit_copy(at, step, site_of(writer, index));
        break;
    case OP_NOTHING:
        break;
    case OP_BRANCH:
        write_edge(writer, index, (shape->opcode & 0xf) ^ step->inverted);
        break;
    case OP_SHORT_BRANCH:
        write_short_branch(writer, index);
        break;
    case OP_TRANSACTION: // it aborts at once, as it always may
        put_constant(at, RAX, 0);
        __attribute__((fallthrough));
    case OP_JUMP:
    case OP_CONTINUE:
        write_edge(writer, index, ALWAYS);
        break;
    case OP_CALL:
    case OP_INDIRECT_CALL:
        write_call(writer, index);
        break;
    case OP_INDIRECT_JUMP:
        write_indirect_target(writer, index);
        emit_table_jump(at, step);
        break;
    case OP_RETURN:
        emit_return(at, step);
        break;
    case OP_GUARD:
        emit_guard(at, step, site_of(writer, index));
        break;
    case OP_SYSCALL:
    case OP_CPUID:
    case OP_USES_GS:
    case OP_FAR:
    case OP_UNKNOWN:
        put_exit(at, EXIT_SITE, site_of(writer, index), near_enter);
    }
}

static void set_lead(uint32_t site, size_t bytes)
{
    sites[site].lead = bytes <= UINT8_MAX ? bytes : 0;
}

// A loop's head gets a counter that its latch can share. Until then nothing is counted ahead.
static void write_loop_head(struct writer *writer, int index)
{
    uint32_t site = site_of(writer, index);
    unsigned alignment = writer->plan->steps[index].alignment;
    if (alignment)
        put_padding(&writer->at, -(uintptr_t)writer->at & (alignment - 1));
    const uint8_t *start = writer->at;
    emit_counter(&writer->at, counter_between(site, NO_SITE, NO_SITE, false), sites[site].slack);
    set_lead(site, writer->at - start);
}

// The counter between a site and the one before it.
static void write_lead(struct writer *writer, int index)
{
    const struct step *step = &writer->plan->steps[index];
    uint32_t site = site_of(writer, index), previous = site - 1, counted = sites[previous].flows_to;
    uint32_t reached = step->is_loop_head ? NO_SITE : site, branch = told_branch(previous, false);
    const uint8_t *start = writer->at;
    bool is_returned_to = makes_call(step - 1), is_cold = !writer->block->is_trace;
    if (!is_returned_to && counted == site)
        return;
    uint32_t counter = counter_between(reached, is_returned_to ? NO_SITE : counted, branch, is_cold);
    if (is_cold)
        writer->block->inflows = add_inflow(writer->block->inflows, site, counter);
    (is_returned_to ? emit_landing_entry : emit_counter)(&writer->at, counter, sites[site].slack);
    if (!is_returned_to && !sites[counted].depth && !branch)
        set_lead(site, writer->at - start);
}

// Cold code that runs often passes a call, a loop's latch, an indirect branch or the exit of a trace.
static bool may_start_trace(uint32_t edge)
{
    uint32_t source = edges[edge].source;
    return !edge || is_call(shape_at(source)) || block_of(source)->is_trace ||
           edges[edge].target <= site_pc(source);
}

// Such an edge has counted nothing ahead, and nobody asks how often it is taken.
static bool may_share_way(uint32_t edge)
{
    uint32_t source = edges[edge].source;
    return edge && !sites[source].flows_to && !is_conditional(shape_at(source));
}

// The code between an edge or a landing and the site. `reached` is what it counts ahead.
static const uint8_t *write_arrival(uint8_t **at, struct block *block, uint32_t site, uint32_t reached,
                                    uint32_t edge)
{
    uint32_t source = edges[edge].source;
    bool is_watched = !block->is_trace && may_start_trace(edge);
    bool is_from_cold = is_cold_branch(source);
    uint32_t counter = counter_between(reached, sites[source].flows_to, told_branch(source, true),
                                       !block->is_trace || is_from_cold);
    if (!block->is_trace)
        block->inflows = add_inflow(block->inflows, site, counter);
    if (is_from_cold)
        sites[source].jumps = add_inflow(sites[source].jumps, NO_SITE, counter);
    sites[site].is_target = true;
    const uint8_t *when_hot = is_watched ? emit_hot_exit(at, counter, sites[site].slack, edge) : NULL,
                  *start = *at;
    if (!edge)
        emit_landing_check(at, block, block->start + sites[site].offset);
    for (int frame = 0; frame < sites[source].inlined; frame++)
        emit_stand_in_call(at);
    if (is_watched)
        emit_watched_counter(at, counter, sites[site].slack, when_hot, edge == 0);
    else if (edge)
        emit_counter(at, counter, sites[site].slack);
    else
        emit_landing_entry(at, counter, sites[site].slack);
    if (is_watched && may_share_way(edge))
        share_way(site, start);
    return start;
}

static void resolve_laters(struct writer *writer)
{
    for (const struct later *later = laters; later < laters + writer->later_count; later++) {
        set_distance(later->place, later->to_exit ? writer->at : code_at(later->site));
        if (later->to_exit)
            emit_surprise_exit(&writer->at, later->site);
    }
}

struct block *write_block(const struct plan *plan, bool is_trace, uint32_t edge, const uint8_t **way_in)
{
    struct writer writer = {plan, begin_block(plan->steps[0].pc, plan->count, is_trace), cache_end(is_trace),
                            0};
    struct block *block = writer.block;
    block->is_fixed = is_fixed(&plan->region);
    describe_sites(&writer);
    uint32_t first = block->first_site, source = edges[edge].source;
    *way_in = write_arrival(&writer.at, block, first, plan->steps[0].is_loop_head ? NO_SITE : first, edge);
    bool is_plain =
        edge && !sites[sites[source].flows_to].depth && !sites[source].inlined && !told_branch(source, true);
    if (is_trace && is_plain && !plan->steps[0].is_loop_head)
        set_lead(first, writer.at - *way_in);
    for (int i = 0; i < plan->count; i++) {
        if (i)
            write_lead(&writer, i);
        if (plan->steps[i].is_loop_head)
            write_loop_head(&writer, i);
        sites[first + i].code = writer.at - cache_base;
        if (is_modelling())
            capture_before(&writer.at, plan, i, first + i);
        (plan->steps[i].is_followed ? write_followed : write_step)(&writer, i);
        if (is_modelling())
            capture_after(&writer.at, first + i);
    }
    resolve_laters(&writer);
    if (keeps_notes())
        note_block(block, plan);
    publish_block(block, writer.at);
    return block;
}

const uint8_t *write_entrance(uint32_t site, uint32_t edge)
{
    struct block *block = block_of(site);
    const uint8_t *way_in = edge && block->is_trace && !is_cold_branch(edges[edge].source)
                                ? free_way_in(edges[edge].source, site)
                                : NULL;
    if (!block->is_trace && may_share_way(edge))
        way_in = shared_way(site);
    if (way_in)
        return way_in;
    uint8_t *at = cache_end(block->is_trace && (!edge || block_of(edges[edge].source)->is_trace));
    way_in = write_arrival(&at, block, site, site, edge);
    put_jump(&at, code_at(site));
    cache_commit(at);
    return way_in;
}
