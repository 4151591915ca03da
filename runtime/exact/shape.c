#include "shape.h"

#include "context.h"
#include "model/model.h"

#include <asm/prctl.h>

enum { MAX_KEY_BYTES = 7, KEY_BITS = 16, PROBES = 8, SHAPE_MASK = (1 << 24) - 1, MAX_WORKS = 4096 };

struct shape *shapes;
static struct arena arena;
static uint32_t count;
static kind_set wanted;
static bool has_fs_instructions;
static ZydisDecoder decoder;

// A shape's key is its bytes up to the first displacement or immediate. No key is the start of another.
// The table is small enough to stay in the processor's cache, and forgets what does not fit.
static _Alignas(
    PAGE_BYTES) uint32_t by_key[1 << KEY_BITS]; // a shape, and above it some bits of its key's hash
static uint8_t key_lengths[1 << 12]; // by a hash of the first two bytes: the lengths seen, a bit each

// Zydis is ordinary compiled code: it uses the SSE registers, and reads its stack canary through `fs`.
struct borrowed_state {
    _Alignas(16) uint8_t sse[512];
    uint64_t fs;
};

static uint64_t exchange_fs(uint64_t base)
{
    uint64_t old = 0;
    if (has_fs_instructions) {
        __asm__ volatile("rdfsbase %0; wrfsbase %1" : "=&r"(old) : "r"(base) : "memory");
    } else {
        SYS(arch_prctl, ARCH_GET_FS, &old);
        SYS(arch_prctl, ARCH_SET_FS, base);
    }
    return old;
}

#define EACH_SSE_REGISTER(instruction) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15;" instruction ";.endr"

static void borrow_state(struct borrowed_state *state)
{
    static uint64_t thread_block[16];
    __asm__ volatile(EACH_SSE_REGISTER("movaps %%xmm\\n, \\n*16(%0)") : : "r"(state->sse) : "memory");
    state->fs = exchange_fs((uint64_t)thread_block);
}

static void return_state(const struct borrowed_state *state)
{
    exchange_fs(state->fs);
    __asm__ volatile(EACH_SSE_REGISTER("movaps \\n*16(%0), %%xmm\\n") : : "r"(state->sse) : "memory");
}

static enum operation branch_operation(const ZydisDecodedInstruction *instruction)
{
    bool direct = instruction->raw.imm[0].is_relative;
    if (instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return OP_FAR;
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return direct ? OP_JUMP : OP_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return direct ? OP_CALL : OP_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_RET:
        return OP_RETURN;
    case ZYDIS_MNEMONIC_XBEGIN:
        return OP_TRANSACTION;
    default:
        if (!direct)
            return OP_PLAIN;
        return (instruction->opcode & 0xfc) == 0xe0 ? OP_SHORT_BRANCH : OP_BRANCH;
    }
}

static enum operation operation_of(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_ENDBR64:
        return OP_NOTHING;
    case ZYDIS_MNEMONIC_PAUSE:
        return OP_PAUSE;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
        return OP_FAULT;
    case ZYDIS_MNEMONIC_INT:
        return instruction->raw.imm[0].value.u == 0x80 ? OP_FAR : OP_TRAP;
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
        return OP_TRAP;
    case ZYDIS_MNEMONIC_SYSCALL:
        return OP_SYSCALL;
    case ZYDIS_MNEMONIC_CPUID:
        return OP_CPUID;
    case ZYDIS_MNEMONIC_RDGSBASE:
    case ZYDIS_MNEMONIC_WRGSBASE:
        return OP_USES_GS;
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UIRET:
    case ZYDIS_MNEMONIC_SYSENTER:
        return OP_FAR;
    default:
        return branch_operation(instruction);
    }
}

uint16_t register_bit(ZydisRegister name)
{
    if (name < ZYDIS_REGISTER_AL || name > ZYDIS_REGISTER_R15)
        return 0;
    return 1U << (ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) - ZYDIS_REGISTER_RAX);
}

static void describe_memory(struct shape *shape, const ZydisDecodedInstruction *instruction,
                            const ZydisDecodedOperand *operand)
{
    bool accessed = operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN && shape->operation != OP_NOTHING;
    shape->used |= register_bit(operand->mem.base) | register_bit(operand->mem.index);
    if (operand->mem.base == ZYDIS_REGISTER_RIP || operand->mem.base == ZYDIS_REGISTER_EIP) {
        shape->rip_relative = true;
        shape->relative_offset = instruction->raw.disp.offset;
        shape->relative_bytes = 4;
    }
    if (!accessed)
        return;
    shape->uses_fs |= operand->mem.segment == ZYDIS_REGISTER_FS;
    if (operand->mem.segment == ZYDIS_REGISTER_GS)
        shape->operation = OP_USES_GS;
    if (operand->mem.base != ZYDIS_REGISTER_RSP && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
        shape->may_change_code = true;
    shape->may_fault |=
        instruction->mnemonic != ZYDIS_MNEMONIC_POP || operand->mem.base != ZYDIS_REGISTER_RSP;
}

static void describe_operands(struct shape *shape, const ZydisDecodedInstruction *instruction,
                              const ZydisDecodedOperand *operands)
{
    ZydisMnemonic name = instruction->mnemonic;
    bool only_sets = name == ZYDIS_MNEMONIC_MOV || name == ZYDIS_MNEMONIC_LEA || name == ZYDIS_MNEMONIC_POP ||
                     name == ZYDIS_MNEMONIC_MOVZX || name == ZYDIS_MNEMONIC_MOVSXD;
    shape->may_fault = !only_sets && shape->operation != OP_NOTHING;
    for (int i = instruction->operand_count - 1; i >= 0; i--) {
        const ZydisDecodedOperand *operand = &operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            describe_memory(shape, instruction, operand);
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
            continue;
        if (operand->reg.value == ZYDIS_REGISTER_GS && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            shape->operation = OP_USES_GS;
        uint16_t bit = register_bit(operand->reg.value);
        if (i == 0 && !shape->may_fault && only_sets && operand->size >= 32 &&
            bit & ~shape->used & ~(1U << RSP))
            shape->overwritten = __builtin_ctz(bit);
        shape->used |= bit;
    }
}

static void describe_stack_use(struct shape *shape, const ZydisDecodedInstruction *instruction,
                               const ZydisDecodedOperand *operands)
{
    bool is_push = instruction->mnemonic == ZYDIS_MNEMONIC_PUSH,
         is_pop = instruction->mnemonic == ZYDIS_MNEMONIC_POP;
    int looked_at = instruction->operand_count;
    if (shape->operation == OP_CALL)
        return;
    if ((is_push || is_pop) && instruction->operand_width == 64) {
        shape->pushes = is_push ? 1 : -1;
        looked_at = (int)smaller(looked_at, 1);
    }
    for (const ZydisDecodedOperand *operand = operands; operand < operands + looked_at; operand++)
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            shape->disturbs_stack |=
                operand->type == ZYDIS_OPERAND_TYPE_MEMORY || (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                                                               register_bit(operand->reg.value) == 1U << RSP);
}

static void describe_flags(struct shape *shape, const ZydisDecodedInstruction *instruction)
{
    const ZydisAccessedFlagsMask changed_by_inc =
        ZYDIS_CPUFLAG_OF | ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_AF | ZYDIS_CPUFLAG_PF;
    const ZydisAccessedFlags *flags = instruction->cpu_flags;
    ZydisInstructionCategory category = instruction->meta.category;
    // A system call or a trap is said to set the flags, but the program gets its own back.
    if (!flags || shape->operation > OP_SHORT_BRANCH)
        return;
    shape->reads_flags = flags->tested & changed_by_inc;
    shape->reads_carry = flags->tested & ZYDIS_CPUFLAG_CF;
    // A count of zero leaves the flags alone, and so may a CPU where the manual says "undefined".
    if (category == ZYDIS_CATEGORY_SHIFT || category == ZYDIS_CATEGORY_ROTATE ||
        category == ZYDIS_CATEGORY_STRINGOP)
        return;
    ZydisAccessedFlagsMask written = flags->modified | flags->set_0 | flags->set_1;
    shape->overwrites_carry = written & ZYDIS_CPUFLAG_CF;
    shape->overwrites_flags = !(changed_by_inc & ~written & ~(flags->undefined & ZYDIS_CPUFLAG_AF));
}

static uint8_t extension_bits(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->encoding) {
    case ZYDIS_INSTRUCTION_ENCODING_VEX:
        return instruction->raw.vex.size == 3 && !instruction->raw.vex.B;
    case ZYDIS_INSTRUCTION_ENCODING_XOP:
        return !instruction->raw.xop.B;
    case ZYDIS_INSTRUCTION_ENCODING_EVEX:
        return !instruction->raw.evex.B;
    default:
        return instruction->raw.rex.X << 1 | instruction->raw.rex.B;
    }
}

// The base register's fourth bit is already in the prefix, so the choice is among eight.
static uint8_t free_base_register(const struct shape *shape)
{
    uint8_t name = (shape->extension & 1 ? R8 : RAX) + 7;
    while (shape->used & 1U << name || name % 8 == RSP)
        name--;
    return name;
}

static uint8_t copy_wanted(struct term *to, const struct term *terms, uint8_t term_count)
{
    uint8_t kept = 0;
    for (uint8_t i = 0; i < term_count; i++)
        if (wanted >> terms[i].kind & 1)
            to[kept++] = terms[i];
    return kept;
}

// Few distinct works exist, so shapes share them.
static const struct work *shared_work(const struct work *work)
{
    static struct work works[MAX_WORKS];
    static uint16_t by_hash[2 * MAX_WORKS], work_count;
    const uint16_t *words = (const uint16_t *)work;
    uint32_t hash = 0;
    for (size_t i = 0; i < sizeof *work / sizeof *words; i++)
        hash = hash * 31 + words[i];
    for (uint16_t *entry; *(entry = &by_hash[hash % COUNT_OF(by_hash)]); hash++)
        if (same_bytes(&works[*entry - 1], work, sizeof *work))
            return &works[*entry - 1];
    if (work_count == MAX_WORKS)
        refuse("the translator met more kinds of instruction than exist");
    works[work_count++] = *work;
    by_hash[hash % COUNT_OF(by_hash)] = work_count;
    return &works[work_count - 1];
}

static const struct work *wanted_work(const ZydisDecodedInstruction *instruction,
                                      const ZydisDecodedOperand *operands)
{
    struct work all, kept = {0};
    classify(instruction, operands, &all);
    kept.term_count = copy_wanted(kept.terms, all.terms, all.term_count);
    kept.unit_term_count = copy_wanted(kept.unit_terms, all.unit_terms, all.unit_term_count);
    if (kept.unit_term_count) {
        kept.unit = all.unit;
        kept.lanes = all.lanes;
        kept.lane_bytes = all.lane_bytes;
        kept.mask = all.mask;
    }
    return shared_work(&kept);
}

static void describe(struct shape *shape, const ZydisDecodedInstruction *instruction,
                     const ZydisDecodedOperand *operands)
{
    *shape = (struct shape){
        .operation = operation_of(instruction),
        .length = instruction->length,
        .opcode = instruction->opcode,
        .modrm_offset = instruction->raw.modrm.offset,
        .overwritten = NO_REGISTER,
        .short_addresses = instruction->address_width == 32,
        .extension = extension_bits(instruction),
    };
    if (instruction->raw.imm[0].is_relative) {
        shape->relative_offset = instruction->raw.imm[0].offset;
        shape->relative_bytes = instruction->raw.imm[0].size / 8;
    }
    describe_operands(shape, instruction, operands);
    describe_stack_use(shape, instruction, operands);
    describe_flags(shape, instruction);
    if (shape->rip_relative)
        shape->borrowed = free_base_register(shape);
    shape->work = wanted_work(instruction, operands);
}

static uint8_t *lengths_for(uint64_t first_bytes)
{
    return &key_lengths[(uint16_t)((uint16_t)first_bytes * 40503U) >> 4];
}

static uint64_t key_of(uint64_t first_bytes, unsigned length)
{
    return (first_bytes & ((1ULL << 8 * length) - 1)) | (uint64_t)length << 56;
}

// The entry that holds this key, or the one that should.
static uint32_t *entry_for(uint64_t key, uint32_t *tag)
{
    uint64_t hash = key * 0x9e3779b97f4a7c15ULL;
    uint32_t *entry = NULL;
    *tag = hash >> 16 & ~SHAPE_MASK;
    for (unsigned probe = 0; probe < PROBES; probe++) {
        entry = &by_key[((hash >> (64 - KEY_BITS)) + probe) % COUNT_OF(by_key)];
        if (!*entry || ((*entry & ~SHAPE_MASK) == *tag && shapes[*entry & SHAPE_MASK].key == key))
            break;
    }
    return entry;
}

static uint32_t known_shape(uint64_t key)
{
    uint32_t tag, shape = *entry_for(key, &tag) & SHAPE_MASK;
    return shapes[shape].key == key ? shape : SHAPE_NONE;
}

static unsigned key_length(const ZydisDecodedInstruction *instruction)
{
    bool depends_on_last_byte = instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW ||
                                instruction->mnemonic == ZYDIS_MNEMONIC_INT ||
                                instruction->mnemonic == ZYDIS_MNEMONIC_ENTER;
    if (depends_on_last_byte)
        return instruction->length;
    if (instruction->raw.disp.size)
        return instruction->raw.disp.offset;
    return instruction->raw.imm[0].size ? instruction->raw.imm[0].offset : instruction->length;
}

static uint32_t decode(const uint8_t *bytes, size_t available, uint64_t first_bytes)
{
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderContext context;
    ZyanStatus status = ZydisDecoderDecodeInstruction(&decoder, &context, bytes, available, &instruction);
    if (ZYAN_SUCCESS(status) && instruction.operand_count)
        status =
            ZydisDecoderDecodeOperands(&decoder, &context, &instruction, operands, instruction.operand_count);
    if (status == ZYDIS_STATUS_NO_MORE_DATA)
        return SHAPE_NONE;
    // Xeon Phi's encodings are free for newer extensions to take.
    if (!ZYAN_SUCCESS(status) || instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_MVEX)
        return SHAPE_UNKNOWN;
    arena_need(&arena, (count + 1) * sizeof *shapes);
    describe(&shapes[count], &instruction, operands);
    if (is_modelling())
        model_describe(count, &instruction, operands, context.cd8_scale);
    unsigned length = key_length(&instruction);
    if (length <= MAX_KEY_BYTES) {
        uint32_t tag, *entry = entry_for(shapes[count].key = key_of(first_bytes, length), &tag);
        *entry = tag | count;
        if (length > 1)
            *lengths_for(first_bytes) |= 1U << length;
    }
    return count++;
}

uint32_t shape_of(const uint8_t *bytes, size_t available)
{
    uint64_t first_bytes;
    __builtin_memcpy(&first_bytes, bytes, sizeof first_bytes);
    uint32_t found = 0;
    for (unsigned lengths = *lengths_for(first_bytes); lengths && !found; lengths &= lengths - 1)
        found = known_shape(key_of(first_bytes, __builtin_ctz(lengths)));
    if (!found)
        found = known_shape(key_of(first_bytes, 1));
    if (found)
        return shapes[found].length <= available ? found : SHAPE_NONE;
    struct borrowed_state state;
    borrow_state(&state);
    found = decode(bytes, available, first_bytes);
    return_state(&state);
    return found;
}

uint64_t relative_target(const struct shape *shape, const uint8_t *bytes, uint64_t pc)
{
    int32_t distance;
    __builtin_memcpy(&distance, bytes + shape->relative_offset, sizeof distance);
    if (shape->relative_bytes < 4)
        distance = shape->relative_bytes == 1 ? (int8_t)distance : (int16_t)distance;
    uint64_t target = pc + shape->length + distance;
    return shape->rip_relative && shape->short_addresses ? (uint32_t)target : target;
}

bool shapes_full(void)
{
    return count * sizeof *shapes > arena.capacity / 4 * 3;
}

void shapes_clear(void)
{
    memset(by_key, 0, sizeof by_key);
    count = FIRST_DECODED_SHAPE;
}

void shapes_start(kind_set wanted_kinds, size_t capacity, bool fs_instructions)
{
    wanted = wanted_kinds;
    has_fs_instructions = fs_instructions;
    arena_reserve(&arena, capacity);
    arena_need(&arena, FIRST_DECODED_SHAPE * sizeof *shapes);
    shapes = (struct shape *)arena.base;
    for (int i = 0; i < FIRST_DECODED_SHAPE; i++)
        shapes[i].work = shared_work(&(struct work){0});
    shapes[SHAPE_CONTINUE].operation = OP_CONTINUE;
    shapes[SHAPE_GUARD].operation = OP_GUARD;
    shapes[SHAPE_UNKNOWN].operation = OP_UNKNOWN;
    count = FIRST_DECODED_SHAPE;
    prefault(by_key, sizeof by_key);

    struct borrowed_state state;
    borrow_state(&state);
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MPX, ZYAN_FALSE);
    return_state(&state);
}
