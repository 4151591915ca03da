// Writes the code that fills the log. None of it changes the flags.
//
// Straight-line instructions form a run, which borrows two registers that they do not use: a cursor, and a
// spare for addresses. It gives them back before its last instruction, which may therefore be of any kind.
//
// The runs that can only be reached through one another form a chain. They all start from the first one's
// cursor, and save no register twice, so that none waits for what the one before it has stored.
#include "log.h"

#include "../x86.h"

#define LOG_FIELD(name) offsetof(struct thread, log.name)

enum { MOST_RECORDS_OF_STEP = 1 + GATHER_RECORDS, MOST_RECORDS_OF_RUN = 64 };

// What a site's instruction runs with.
struct borrowing {
    uint16_t bytes; // of the code before it
    uint8_t cursor, spare, records;
    bool at_start : 1, at_instruction : 1; // whether the registers are borrowed there
    bool is_string : 1;
};

struct probe *probes;
static struct borrowing *borrowings;
static struct arena probe_arena, borrowing_arena;
static uint32_t probe_count;

static struct {
    int last; // the run's last step
    uint8_t cursor, spare;
    unsigned records, earlier_records; // of the chain, and of its runs before this one
    unsigned unchecked;
    bool is_chained;
    uint16_t still_saved; // those of the two that the program has not used since
    uint64_t joined;      // a bit for this step and each later one, if an earlier record stands for it
    uint16_t used_in_block;
    bool is_target[MAX_BLOCK_SITES];
} run;

// A probe's code has at least 16 bytes, so their numbers fit into a tag.
void capture_start(size_t code_bytes)
{
    arena_reserve(&probe_arena, code_bytes / 16 * sizeof *probes);
    arena_reserve(&borrowing_arena, code_bytes / 2);
    probes = (struct probe *)probe_arena.base;
    borrowings = (struct borrowing *)borrowing_arena.base;
}

void model_clear(void)
{
    probe_count = 0;
}

// Ends an instruction whose operand is [cursor + offset of the next record + `offset`].
static void put_place(uint8_t **at, unsigned reg, unsigned offset)
{
    uint32_t distance = run.records * sizeof(struct record) + offset;
    PUT(at, (distance < 128 ? 0x44 : 0x84) | (reg & 7) << 3, 0x20 | (run.cursor & 7));
    put_32(at, distance);
    *at -= distance < 128 ? 3 : 0;
}

static void put_on_record(uint8_t **at, uint8_t rex, uint8_t opcode, unsigned reg, unsigned offset)
{
    PUT(at, rex | reg >> 3 << 2 | run.cursor >> 3, opcode);
    put_place(at, reg, offset);
}

static void put_value(uint8_t **at, unsigned reg)
{
    put_on_record(at, 0x48, 0x89, reg, offsetof(struct record, value));
}

static void put_tag(uint8_t **at, struct probe probe, uint8_t form)
{
    arena_need(&probe_arena, (++probe_count + 1) * sizeof *probes);
    probes[probe_count] = probe;
    put_on_record(at, 0x40, 0xc7, 0, offsetof(struct record, tag));
    put_32(at, probe_count << PROBE_SHIFT | form);
    run.records++;
    run.unchecked++;
}

static void borrow(uint8_t **at, uint16_t taken)
{
    // One that the block never uses is on no chain of its dependencies.
    uint16_t free = ~taken, idle = free & ~run.used_in_block;
    const uint8_t last_cursor = run.cursor, last_spare = run.spare;
    uint8_t *names[] = {&run.cursor, &run.spare};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        *names[i] = 31 - __builtin_clz(idle ? idle : free);
        idle &= ~(1U << *names[i]);
        free &= ~(1U << *names[i]);
    }
    if (!(run.still_saved >> run.cursor & 1) || run.cursor != last_cursor)
        put_save(at, run.cursor, LOG_FIELD(saved_cursor));
    if (!(run.still_saved >> run.spare & 1) || run.spare != last_spare)
        put_save(at, run.spare, LOG_FIELD(saved_spare));
    run.still_saved = 1U << run.cursor | 1U << run.spare;
    if (run.is_chained) {
        put_load(at, run.cursor, LOG_FIELD(chain_start));
    } else {
        put_load(at, run.cursor, LOG_FIELD(next));
        run.records = 0;
    }
    run.earlier_records = run.records;
}

static void end_chain(void)
{
    run.is_chained = false;
    run.still_saved = 0;
}

static void put_restore(uint8_t **at)
{
    put_load(at, run.cursor, LOG_FIELD(saved_cursor));
    put_load(at, run.spare, LOG_FIELD(saved_spare));
}

static void give_back(uint8_t **at)
{
    if (run.records > run.earlier_records) {
        put_on_record(at, 0x48, 0x8d, run.cursor, 0); // lea
        put_save(at, run.cursor, LOG_FIELD(next));
    }
    put_restore(at);
}

static void put_move(uint8_t **at, unsigned to, unsigned from)
{
    PUT(at, 0x48 | to >> 3 << 2 | from >> 3, 0x8b, 0xc0 | (to & 7) << 3 | (from & 7));
}

// Unless rcx is zero, goes to the translator, which plays the log and starts the site again.
static void put_replay_unless_zero(uint8_t **at, uint32_t site)
{
    PUT(at, 0xe3, 0); // jrcxz
    uint8_t *after_jump = *at;
    put_move(at, RCX, run.spare);
    put_restore(at);
    put_exit(at, EXIT_REPLAY, site, near_enter);
    land_short_jump(after_jump, *at);
    put_move(at, RCX, run.spare);
    run.unchecked = 0;
}

static void put_check_for_room(uint8_t **at, uint32_t site)
{
    put_move(at, run.spare, RCX);
    PUT(at, 0x40 | run.cursor >> 3, 0x0f, 0xbf, 0xc8 | (run.cursor & 7)); // movsx ecx, the cursor's low word
    PUT(at, 0x0f, 0xc9, 0x0f, 0xb6, 0xc9);                                // bswap ecx; movzx ecx, cl
    put_replay_unless_zero(at, site);
}

static void put_check_for_records(uint8_t **at, uint32_t site)
{
    put_move(at, run.spare, RCX);
    PUT(at, 0x40 | run.cursor >> 3, 0x0f, 0xb7, 0xc8 | (run.cursor & 7)); // movzx ecx, the cursor's low word
    put_replay_unless_zero(at, site);
}

// Returns the register that then holds the address.
static unsigned put_address(uint8_t **at, const struct step *step, const struct operand *operand,
                            int64_t displacement)
{
    bool has_base = operand->base != NO_REGISTER, is_short = step_shape(step)->short_addresses;
    bool has_index = operand->index != NO_REGISTER && operand->type != RECORD_GATHER;
    if (!has_base && !has_index) {
        put_constant(at, run.spare, displacement);
        return run.spare;
    }
    if (!has_index && !displacement && !is_short)
        return operand->base;
    unsigned base = has_base ? operand->base : RBP, index = has_index ? operand->index : RSP;
    uint8_t width = is_short && base != RSP ? 0x40 : 0x48;                   // the stack is never short
    PUT(at, width | run.spare >> 3 << 2 | index >> 3 << 1 | base >> 3, 0x8d, // lea
        (has_base ? 0x84 : 0x04) | (run.spare & 7) << 3,
        (has_index ? operand->scale << 6 : 0) | (index & 7) << 3 | (base & 7));
    put_32(at, displacement);
    return run.spare;
}

// Stores the mask into the record under way, and the indices after it.
static void put_lanes(uint8_t **at, const struct operand *operand)
{
    uint8_t spare_high = run.spare >> 3 << 7, index_high = (operand->index >> 3 & 1) << 7;
    uint8_t cursor_high = run.cursor >> 3 << 5,
            into_spare = 0xc0 | (run.spare & 7) << 3 | (operand->mask & 7);
    if (operand->has_opmask) // kmovw
        PUT(at, 0xc4, 0xe1 ^ spare_high, 0x78, 0x93, into_spare);
    else // vmovmskps or vmovmskpd
        PUT(at, 0xc4, 0xe1 ^ spare_high ^ operand->mask >> 3 << 5, operand->bytes == 8 ? 0x7d : 0x7c, 0x50,
            into_spare);
    put_on_record(at, 0x40, 0x89, run.spare, offsetof(struct record, mask));
    if (operand->has_opmask) // vmovups of the whole register
        PUT(at, 0x62, 0xf1 ^ index_high ^ cursor_high ^ (operand->index & 16), 0x7c, 0x48, 0x11);
    else
        PUT(at, 0xc4, 0xe1 ^ index_high ^ cursor_high, 0x7c, 0x11);
    PUT(at, 0x84 | (operand->index & 7) << 3, 0x20 | (run.cursor & 7));
    put_32(at, (run.records + 1) * sizeof(struct record));
}

static void put_string_registers(uint8_t **at)
{
    put_value(at, RSI);
    put_on_record(at, 0x48, 0x89, RDI, sizeof(struct record));
}

static void put_access(uint8_t **at, const struct step *step, uint32_t site, const struct operand *operand,
                       int later_steps)
{
    struct extent extent = extent_of(step, operand);
    run.joined |= join_accesses(&extent, step, later_steps, run.joined);
    if (operand->type == RECORD_STRING)
        put_string_registers(at);
    else
        put_value(at, put_address(at, step, operand, extent.start));
    if (operand->type == RECORD_GATHER)
        put_lanes(at, operand);
    put_tag(at, (struct probe){.site = site, .type = operand->type, .operand = operand},
            is_plain(operand) ? extent.stores * IS_STORE | (extent.end - extent.start - 1) : IS_SPECIAL);
    unsigned more = operand->type == RECORD_GATHER ? GATHER_RECORDS : operand->type == RECORD_STRING;
    run.records += more;
    run.unchecked += 2 * more;
}

static bool is_string(const struct step *step)
{
    const struct operands *operands = &shape_operands[step->shape];
    return operands->count && operands->each[0].type == RECORD_STRING && !step->is_uncounted;
}

static bool logs_outcome(const struct step *step)
{
    return models_branches() && step_shape(step)->operation == OP_BRANCH;
}

static bool logs_target(const struct step *step)
{
    enum operation operation = step_shape(step)->operation;
    return models_branches() && !step->is_followed && !step->is_uncounted &&
           (operation == OP_INDIRECT_CALL || operation == OP_INDIRECT_JUMP);
}

static bool logs(const struct step *step)
{
    return !step->is_uncounted &&
           (shape_operands[step->shape].count || logs_outcome(step) || logs_target(step));
}

static void put_records(uint8_t **at, const struct step *step, uint32_t site, int later_steps)
{
    const struct operands *operands = &shape_operands[step->shape];
    for (int i = 0; i < (is_string(step) ? 1 : operands->count) && !(run.joined & 1); i++)
        put_access(at, step, site, &operands->each[i], later_steps);
    if (logs_outcome(step)) {
        PUT(at, 0x40 | run.cursor >> 3, 0x0f, 0x90 | (step_shape(step)->opcode & 0xf)); // setcc
        put_place(at, 0, offsetof(struct record, value));
        put_tag(at, (struct probe){.site = site, .type = RECORD_BRANCH, .pc = step->pc}, IS_SPECIAL);
    }
}

static bool has_other_ways_in(const struct plan *plan, int index)
{
    const struct step *step = &plan->steps[index];
    return !index || step->is_entry || step->is_loop_head || run.is_target[index] || makes_call(step - 1);
}

// Finds the run's last step, and returns the registers that it cannot borrow.
static uint16_t plan_run(const struct plan *plan, int first, uint32_t site)
{
    const uint16_t reserved = 1U << RAX | 1U << RCX | 1U << RSP;
    uint16_t taken = reserved | step_shape(&plan->steps[first])->used, seen = taken;
    run.last = first;
    for (int i = first + 1, most = 0; i < plan->count && most < MOST_RECORDS_OF_RUN; i++, site++) {
        const struct step *step = &plan->steps[i];
        seen |= step_shape(step)->used;
        if (step_shape(step - 1)->operation > OP_NOTHING || is_string(step - 1) || step->is_uncounted ||
            sites[site].flows_to != site + 1 || has_other_ways_in(plan, i) ||
            __builtin_popcount(seen) > REGISTER_COUNT - 2)
            break;
        if (logs(step)) {
            most += is_plain(shape_operands[step->shape].each) ? MOST_OPERANDS : MOST_RECORDS_OF_STEP;
            run.last = i;
            taken = seen;
        }
    }
    return taken;
}

static bool has_next_run(const struct plan *plan)
{
    for (int i = run.last + 1; i < plan->count && !has_other_ways_in(plan, i); i++)
        if (logs(&plan->steps[i]))
            return true;
    return false;
}

static void begin_run(uint8_t **at, const struct plan *plan, int index, uint32_t site)
{
    bool checks = run.unchecked >= MOST_UNCHECKED_RECORDS;
    if (checks)
        end_chain();
    borrow(at, plan_run(plan, index, site));
    if (checks)
        put_check_for_room(at, site);
    if (!run.is_chained && has_next_run(plan)) {
        put_save(at, run.cursor, LOG_FIELD(chain_start));
        run.is_chained = true;
    }
}

static void begin_capture(const struct plan *plan)
{
    memset(&run, 0, offsetof(__typeof__(run), is_target) + plan->count);
    run.last = NO_STEP;
    for (const struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        run.used_in_block |= step_shape(step)->used;
        if (step->inner_target != NO_STEP)
            run.is_target[step->inner_target] = true;
    }
}

// Uncounted code reads the running totals, so the log must be empty there.
static bool enters_uncounted_code(const struct plan *plan, int index)
{
    const struct step *step = &plan->steps[index];
    return step->is_uncounted && (has_other_ways_in(plan, index) || !step[-1].is_uncounted);
}

void capture_before(uint8_t **at, const struct plan *plan, int index, uint32_t site)
{
    const struct step *step = &plan->steps[index];
    const uint8_t *start = *at;
    if (!index)
        begin_capture(plan);
    if (has_other_ways_in(plan, index))
        run.unchecked = MOST_UNCHECKED_RECORDS;
    run.joined >>= 1;
    bool is_inside = index <= run.last;
    if (enters_uncounted_code(plan, index)) {
        end_chain();
        borrow(at, 1U << RCX | 1U << RSP);
        put_check_for_records(at, site);
        give_back(at);
    } else if (logs(step)) {
        if (!is_inside)
            begin_run(at, plan, index, site);
        put_records(at, step, site, run.last - index);
        if (index == run.last)
            give_back(at);
    }
    run.still_saved &= ~step_shape(step)->used;
    arena_need(&borrowing_arena, (site + 1) * sizeof *borrowings);
    borrowings[site] =
        (struct borrowing){*at - start, run.cursor,       run.spare,      run.records - run.earlier_records,
                           is_inside,   index < run.last, is_string(step)};
}

void capture_after(uint8_t **at, uint32_t site)
{
    if (!borrowings[site].is_string)
        return;
    end_chain();
    borrow(at, (1U << R8) - 1);
    put_string_registers(at);
    run.records = 2;
    give_back(at);
}

void capture_target(uint8_t **at, const struct step *step, uint32_t site)
{
    if (!logs_target(step))
        return;
    end_chain();
    borrow(at, (1U << R8) - 1);
    put_load(at, run.spare, GS_TARGET);
    put_value(at, run.spare);
    put_tag(at, (struct probe){.site = site, .type = RECORD_TARGET, .pc = step->pc}, IS_SPECIAL);
    give_back(at);
}

unsigned capture_bytes(uint32_t site)
{
    return borrowings[site].bytes;
}

bool capture_undo(struct thread *thread, uint32_t site, const uint8_t *code, uint64_t *registers)
{
    const struct borrowing *borrowing = &borrowings[site];
    bool has_begun = code != code_at(site);
    if (has_begun && borrowing->is_string) {
        thread->log.next++->value = registers[RSI];
        thread->log.next++->value = registers[RDI];
    } else if (has_begun ? borrowing->at_instruction : borrowing->at_start) {
        thread->log.next += borrowing[has_begun ? 0 : -1].records;
        registers[borrowing->cursor] = thread->log.saved_cursor;
        registers[borrowing->spare] = thread->log.saved_spare;
    }
    return code > code_at(site) + borrowing->bytes;
}
