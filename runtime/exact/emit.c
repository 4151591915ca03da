// Nothing here changes the flags, unless the program is about to overwrite them or they are put back.
#include "emit.h"

#include "counters.h"
#include "model/model.h"
#include "x86.h"

// How often cold code is entered one way before a trace is made from there: until a 16-bit counter
// turns negative.
enum { HOT = INT16_MAX };

enum { GS_ACCESS_BYTES = 9 };

static uint32_t stripe_offset(book_term term, uint32_t counter)
{
    return offsetof(struct thread, totals.stripes) +
           ((term & 0xff) * TOTAL_STRIPES + counter % TOTAL_STRIPES) * sizeof(uint64_t);
}

static void put_add_by_register(uint8_t **at, unsigned reg, uint32_t offset, int32_t amount)
{
    bool is_short = amount == (int8_t)amount;
    put_load(at, reg, offset);
    PUT(at, 0x48 | (reg >> 3) * 5, 0x8d, (is_short ? 0x44 : 0x84) | (reg & 7) << 3,
        0x20 | (reg & 7)); // lea reg, [reg + amount]
    put_bytes(at, &amount, sizeof amount);
    *at -= is_short ? sizeof amount - 1 : 0;
    put_save(at, reg, offset);
}

// Makes the counter's additions: its own tick unless that is done, and those to the running totals.
static void put_additions(uint8_t **at, uint32_t counter, struct slack slack, bool ticks)
{
    struct terms terms = running_terms(counter);
    bool borrows =
        !slack.has_register && ((ticks && !slack.flags) || (terms.count && !frees_all_flags(slack)));
    unsigned reg = borrows ? RCX : slack.reg;
    if (borrows)
        put_save(at, RCX, GS_RCX);
    if (ticks && slack.flags)
        put_gs(at, 0xff, 0, counter_offset(counter)); // inc
    else if (ticks)
        put_add_by_register(at, reg, counter_offset(counter), 1);
    for (const book_term *term = terms.first; terms.count--; term++) {
        if (frees_all_flags(slack)) {
            put_gs(at, 0x81, 0, stripe_offset(*term, counter)); // add
            put_32(at, *term >> 8);
        } else {
            put_add_by_register(at, reg, stripe_offset(*term, counter), *term >> 8);
        }
    }
    if (borrows)
        put_load(at, RCX, GS_RCX);
}

void emit_counter(uint8_t **at, uint32_t counter, struct slack slack)
{
    if (counter != NO_COUNTER)
        put_additions(at, counter, slack, true);
}

static struct slack with_rcx(struct slack slack)
{
    slack.has_register = true;
    slack.reg = RCX;
    return slack;
}

uint8_t *emit_landing_check(uint8_t **at, struct block *block, uint64_t pc)
{
    const uint8_t *start = *at;
    put_load(at, RCX, GS_TARGET);
    if (fits_32_bits((int64_t)-pc)) {
        PUT(at, 0x48, 0x8d, 0x89); // lea rcx, [rcx - pc]
        put_32(at, -pc);
    } else {
        put_save(at, RAX, GS_RAX);
        put_constant(at, RAX, -pc);
        PUT(at, 0x48, 0x8d, 0x0c, 0x01); // lea rcx, [rcx + rax]
        put_load(at, RAX, GS_RAX);
    }
    PUT(at, 0xe3, NEAR_JUMP_BYTES); // jrcxz
    uint8_t *after_hit = *at;
    put_jump(at, near_find_landing);
    add_landing(block, pc, start, after_hit - 1);
    return after_hit;
}

void emit_landing_entry(uint8_t **at, uint32_t counter, struct slack slack)
{
    emit_counter(at, counter, with_rcx(slack));
    put_load(at, RCX, GS_RCX);
}

// `operation` is 0 to add one and 1 to take it off.
static void put_short_step(uint8_t **at, uint32_t counter, unsigned operation)
{
    PUT(at, 0x65, 0x66, 0xff, 0x04 | operation << 3, 0x25);
    put_32(at, counter_offset(counter));
}

const uint8_t *emit_hot_exit(uint8_t **at, uint32_t counter, struct slack slack, uint32_t edge)
{
    const uint8_t *start = *at;
    if (slack.flags)
        put_short_step(at, counter, 1);
    else
        put_load(at, RCX, GS_RCX);
    put_exit(at, EXIT_HOT, edge, near_enter);
    return start;
}

void emit_watched_counter(uint8_t **at, uint32_t counter, struct slack slack, const uint8_t *when_hot,
                          bool after_landing)
{
    if (slack.flags) {
        if (after_landing)
            put_load(at, RCX, GS_RCX);
        put_short_step(at, counter, 0);
        PUT(at, 0x78, 0); // js
        land_short_jump(*at, when_hot);
        put_additions(at, counter, slack, false);
        return;
    }
    if (!after_landing)
        put_save(at, RCX, GS_RCX);
    put_load(at, RCX, counter_offset(counter));
    PUT(at, 0x8d, 0x89); // lea ecx, [rcx - HOT]
    put_32(at, -HOT);
    PUT(at, 0xe3, 0); // jrcxz
    land_short_jump(*at, when_hot);
    PUT(at, 0x8d, 0x89);
    put_32(at, HOT + 1);
    put_save(at, RCX, counter_offset(counter));
    put_additions(at, counter, with_rcx(slack), false);
    put_load(at, RCX, GS_RCX);
}

void emit_stand_in_call(uint8_t **at)
{
    put_save(at, RCX, GS_RCX);
    PUT(at, 0x48, 0x8b, 0x4c, 0x24, 0xf8); // mov rcx, [rsp - 8]
    PUT(at, 0xe8, 1, 0, 0, 0, 0xcc);       // a call to the very next byte would not count as one
    PUT(at, 0x48, 0x89, 0x0c, 0x24, 0x59); // mov [rsp], rcx; pop rcx
    put_load(at, RCX, GS_RCX);
}

static uint8_t *put_return_check(uint8_t **at, uint64_t expected)
{
    put_save(at, RCX, GS_RCX);
    PUT(at, 0x59, 0x48, 0x8d, 0x89); // pop rcx; lea rcx, [rcx - expected]
    put_32(at, -expected);
    PUT(at, 0xe3, NEAR_JUMP_BYTES, 0xe9, 0, 0, 0, 0);
    uint8_t *place = *at - 4;
    put_load(at, RCX, GS_RCX);
    return place;
}

uint8_t *emit_followed(uint8_t **at, const struct step *step)
{
    const struct shape *shape = step_shape(step);
    switch (shape->operation) {
    case OP_CALL:
        PUT(at, 0x68); // push
        put_32(at, step->pc + shape->length);
        return NULL;
    case OP_RETURN:
        if (step->is_checked)
            return put_return_check(at, step->next);
        PUT(at, 0x48, 0x8d, 0x64, 0x24, 0x08); // lea rsp, [rsp + 8]
        return NULL;
    case OP_INDIRECT_JUMP:
        PUT(at, 0x48, 0x81, 0x3c, 0x25); // cmp qword [slot], expected; jne
        put_32(at, step->target);
        put_32(at, step->next);
        PUT(at, 0x0f, 0x85, 0, 0, 0, 0);
        return *at - 4;
    default:
        return NULL;
    }
}

void emit_surprise_exit(uint8_t **at, uint32_t site)
{
    if (shape_at(site)->operation == OP_RETURN) {
        PUT(at, 0x48, 0x8d, 0x64, 0x24, 0xf8); // lea rsp, [rsp - 8]
        put_load(at, RCX, GS_RCX);
    }
    put_exit(at, EXIT_SITE, site, near_enter);
}

uint8_t *emit_patchable(uint8_t **at, unsigned condition)
{
    size_t opcode_bytes = condition == ALWAYS ? 1 : 2;
    // Idle prefixes keep the distance in one cache line, and the branch next to its comparison.
    while ((uintptr_t)(*at + opcode_bytes) % CACHE_LINE_BYTES > CACHE_LINE_BYTES - 4)
        PUT(at, 0x2e);
    if (condition == ALWAYS)
        PUT(at, 0xe9);
    else
        PUT(at, 0x0f, 0x80 | condition);
    put_32(at, 0);
    return *at - 4;
}

static bool in_reach(const uint8_t *code, uint64_t address)
{
    const int64_t margin = 256;
    int64_t distance = (int64_t)(address - (uint64_t)code);
    return fits_32_bits(distance - margin) && fits_32_bits(distance + margin);
}

static void put_instruction(uint8_t **at, const struct step *step)
{
    const struct shape *shape = step_shape(step);
    bool borrows = shape->rip_relative && !in_reach(*at, step->target);
    if (borrows) {
        put_save(at, shape->borrowed, GS_BORROWED);
        put_constant(at, shape->borrowed, step->pc + shape->length);
    }
    uint8_t *start = *at;
    __builtin_memcpy(start, step->bytes, MAX_INSTRUCTION_BYTES + 1);
    *at += shape->length;
    if (borrows) {
        start[shape->modrm_offset] = 0x80 | (start[shape->modrm_offset] & 0x38) | (shape->borrowed & 7);
        put_load(at, shape->borrowed, GS_BORROWED);
    } else if (shape->rip_relative) {
        uint8_t *displacement = start + shape->relative_offset;
        put_32(&displacement, step->target - (uint64_t)*at);
    }
}

// The mask is read first, since a gather clears it.
static void put_save_mask(uint8_t **at, const struct work *work)
{
    uint8_t mask = 0xc0 | (work->mask & 7);
    put_save(at, RAX, GS_RAX);
    if (work->unit == UNIT_VECTOR_MASK) // vmovmskps or vmovmskpd eax, ymm
        PUT(at, 0xc4, work->mask & 8 ? 0xc1 : 0xe1, work->lane_bytes == 8 ? 0x7d : 0x7c, 0x50, mask);
    else // kmovw or kmovd eax, k
        PUT(at, 0xc5, work->lanes > 16 ? 0xfb : 0xf8, 0x93, mask);
    if (work->unit == UNIT_MASK_OFF)
        PUT(at, 0xf7, 0xd0); // not eax
    put_save(at, RAX, GS_SCRATCH);
    put_load(at, RAX, GS_RAX);
}

// The units are counted last, since the instruction may fault.
static void put_count_units(uint8_t **at, const struct shape *shape, uint32_t counter)
{
    put_save(at, RAX, GS_RAX);
    put_save(at, RCX, GS_RCX);
    put_load(at, RCX, GS_SCRATCH);
    PUT(at, 0x9f, 0x0f, 0x90, 0xc0); // lahf; seto al
    if (shape->work->unit == UNIT_REPEAT) {
        put_gs(at, 0x2b, RCX, GS_RCX); // sub
        if (shape->short_addresses)
            PUT(at, 0x89, 0xc9); // mov ecx, ecx
    } else {
        PUT(at, 0x81, 0xe1); // and ecx, ...
        put_32(at, (1ULL << shape->work->lanes) - 1);
        PUT(at, 0xf3, 0x0f, 0xb8, 0xc9); // popcnt ecx, ecx
    }
    put_gs(at, 0x01, RCX, counter_offset(counter)); // add
    struct terms terms = running_terms(counter);
    if (terms.count)
        put_save(at, RCX, GS_SCRATCH);
    for (const book_term *term = terms.first; terms.count--; term++) {
        put_gs(at, 0x69, RCX, GS_SCRATCH); // imul
        put_32(at, *term >> 8);
        put_gs(at, 0x01, RCX, stripe_offset(*term, counter));
    }
    PUT(at, 0x04, 0x7f, 0x9e); // add al, 127; sahf
    put_load(at, RCX, GS_RCX);
    put_load(at, RAX, GS_RAX);
}

static enum unit unit_at(uint32_t site)
{
    return sites[site].is_uncounted ? UNIT_NONE : shape_at(site)->work->unit;
}

void emit_copy(uint8_t **at, const struct step *step, uint32_t site)
{
    enum unit unit = unit_at(site);
    if (unit == UNIT_REPEAT)
        put_save(at, RCX, GS_SCRATCH);
    else if (unit != UNIT_NONE)
        put_save_mask(at, step_shape(step)->work);
    put_instruction(at, step);
    if (unit != UNIT_NONE)
        put_count_units(at, step_shape(step), sites[site].unit_counter = counter_for_units(site));
}

// Folds `width` bytes at [rax + offset] into the checksum in ecx, and into the expected one.
static uint32_t put_checksum(uint8_t **at, uint32_t sum, const uint8_t *bytes, uint32_t offset,
                             unsigned width)
{
    for (unsigned i = 0; i < width; i++)
        __asm__("crc32b %1, %0" : "+r"(sum) : "m"(bytes[offset + i]));
    if (width == 2)
        PUT(at, 0x66);
    PUT(at, 0xf2, width == 8 ? 0x48 : 0x40, 0x0f, 0x38, width == 1 ? 0xf0 : 0xf1, offset < 128 ? 0x48 : 0x88);
    if (offset < 128)
        PUT(at, offset);
    else
        put_32(at, offset);
    return sum;
}

// A CRC-32 needs one instruction for eight bytes, and no flags. It finds every change that lies within
// four bytes, as a patched branch does, and misses one in 2^32 of the others.
void emit_guard(uint8_t **at, const struct step *step, uint32_t site)
{
    static uint8_t source[(MAX_PLANNED_INSTRUCTIONS + 2) * MAX_INSTRUCTION_BYTES];
    for (const struct step *next = step + 1; next->pc - step->pc < step->guarded_bytes; next++) {
        __builtin_memcpy(source + (next->pc - step->pc), next->bytes, MAX_INSTRUCTION_BYTES);
        if (next->pc + step_shape(next)->length == step->pc + step->guarded_bytes)
            break;
    }
    uint32_t sum = UINT32_MAX;
    put_save(at, RCX, GS_RCX);
    put_save(at, RAX, GS_RAX);
    put_constant(at, RAX, step->pc);
    put_constant(at, RCX, sum);
    for (uint32_t offset = 0, width; offset < step->guarded_bytes; offset += width) {
        // Aligned, since the program may have turned on alignment checks.
        for (width = 8; offset + width > step->guarded_bytes || (step->pc + offset) % width;)
            width /= 2;
        sum = put_checksum(at, sum, source, offset, width);
    }
    PUT(at, 0x8d, 0x89); // lea ecx, [rcx - sum]
    put_32(at, -sum);
    put_load(at, RAX, GS_RAX);
    PUT(at, 0xe3, GS_ACCESS_BYTES + GS_EXIT_BYTES); // jrcxz
    put_load(at, RCX, GS_RCX);
    put_exit(at, EXIT_SITE, site, near_enter);
    put_load(at, RCX, GS_RCX);
}

// The register that an indirect branch takes its target from. A call changes rsp too early for that.
static uint8_t target_register(const struct step *step)
{
    uint8_t modrm = step->bytes[step_shape(step)->modrm_offset];
    uint8_t name = (step_shape(step)->extension & 1) << 3 | (modrm & 7);
    return modrm >> 6 == 3 && name != RSP ? name : NO_REGISTER;
}

// Turns the branch's operand into that of a `mov rcx, ...`.
void emit_indirect_target(uint8_t **at, const struct step *step)
{
    const struct shape *shape = step_shape(step);
    put_save(at, RCX, GS_RCX);
    if (target_register(step) != NO_REGISTER) {
        put_save(at, target_register(step), GS_TARGET);
        return;
    }
    bool is_far = shape->rip_relative && !in_reach(*at, step->target);
    if (is_far)
        put_constant(at, RCX, step->target);
    if (shape->uses_fs)
        PUT(at, 0x64);
    if (is_far) {
        PUT(at, 0x48, 0x8b, 0x09);
    } else if (shape->rip_relative) {
        PUT(at, 0x48, 0x8b, 0x0d);
        put_distance(at, (const uint8_t *)step->target);
    } else {
        if (shape->short_addresses)
            PUT(at, 0x67);
        PUT(at, 0x48 | shape->extension, 0x8b, (step->bytes[shape->modrm_offset] & 0xc7) | RCX << 3);
        for (unsigned i = shape->modrm_offset + 1; i < shape->length; i++)
            PUT(at, step->bytes[i]);
    }
    put_save(at, RCX, GS_TARGET);
}

void emit_table_jump(uint8_t **at, const struct step *step)
{
    uint8_t name = target_register(step) == NO_REGISTER ? RCX : target_register(step);
    if (name >= R8)
        PUT(at, 0x41);
    PUT(at, 0x0f, 0xb7, 0xc8 | (name & 7), 0xff, 0x24, 0xcd); // movzx ecx, ...; jmp [jump_table + rcx * 8]
    put_32(at, (uintptr_t)jump_table);
}

// A real `ret`, so that the processor predicts it: the landing stands right after the matching `call`.
void emit_return(uint8_t **at, const struct step *step)
{
    const struct shape *shape = step_shape(step);
    put_save(at, RCX, GS_RCX);
    PUT(at, 0x59); // pop rcx
    put_save(at, RCX, GS_TARGET);
    PUT(at, 0x0f, 0xb7, 0xc9, 0xff, 0x34, 0xcd); // movzx ecx, cx; push [jump_table + rcx * 8]
    put_32(at, (uintptr_t)jump_table);
    PUT(at, shape->opcode);
    if (shape->opcode == 0xc2)
        put_bytes(at, step->bytes + shape->length - 2, 2);
}

uint8_t *emit_return_address(uint8_t **at, uint64_t address)
{
    if (fits_32_bits((int64_t)address)) {
        PUT(at, 0x48, 0xc7, 0x04, 0x24); // mov qword [rsp], address
        put_32(at, address);
        return NULL;
    }
    PUT(at, 0x48, 0x8d, 0x64, 0x24, 0x08, 0xff, 0x35, 0, 0, 0, 0); // lea rsp, [rsp + 8]; push [rip + ...]
    return *at - 4;
}

const uint8_t *instruction_at(uint32_t site)
{
    return code_at(site) + (is_modelling() ? capture_bytes(site) : 0);
}

bool is_repeating(uint32_t site, const uint8_t *code)
{
    return unit_at(site) == UNIT_REPEAT && code == instruction_at(site) + GS_ACCESS_BYTES;
}

// Whether the instruction at `code` is one that put_instruction gave a borrowed base register.
static bool is_borrowing(const struct shape *shape, const uint8_t *code)
{
    return shape->rip_relative && code[shape->modrm_offset] >> 6 == 2;
}

void undo_partial_site(struct thread *thread, uint32_t site, const uint8_t *code, uint64_t *registers)
{
    const struct shape *shape = shape_at(site);
    switch (shape->operation) {
    case OP_GUARD:
        registers[RAX] = thread->context.saved_rax;
        __attribute__((fallthrough));
    case OP_INDIRECT_CALL:
    case OP_INDIRECT_JUMP:
    case OP_RETURN:
        if (code != instruction_at(site))
            registers[RCX] = thread->context.saved_rcx;
        return;
    default:
        if (is_borrowing(shape, code))
            registers[shape->borrowed] = thread->context.saved_borrowed;
        if (is_repeating(site, code)) {
            uint64_t done = thread->context.scratch - registers[RCX];
            add_ticks(thread, sites[site].unit_counter, shape->short_addresses ? (uint32_t)done : done);
        }
    }
}
