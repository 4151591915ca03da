// Describes the memory operands of each shape, so that their addresses can be worked out a second time.
#include "log.h"

struct operands *shape_operands;
static struct arena arena;

void operands_start(size_t capacity)
{
    arena_reserve(&arena, capacity);
    arena_need(&arena, FIRST_DECODED_SHAPE * sizeof *shape_operands);
    shape_operands = (struct operands *)arena.base;
}

static uint8_t general_register(ZydisRegister name)
{
    bool is_general = name >= ZYDIS_REGISTER_EAX && name <= ZYDIS_REGISTER_R15;
    return is_general ? (uint8_t)ZydisRegisterGetId(name) : NO_REGISTER;
}

static bool is_non_temporal(ZydisMnemonic name)
{
    static const uint16_t names[] = {
        ZYDIS_MNEMONIC_MOVNTDQ,   ZYDIS_MNEMONIC_MOVNTI,     ZYDIS_MNEMONIC_MOVNTPD,
        ZYDIS_MNEMONIC_MOVNTPS,   ZYDIS_MNEMONIC_MOVNTQ,     ZYDIS_MNEMONIC_MOVNTSD,
        ZYDIS_MNEMONIC_MOVNTSS,   ZYDIS_MNEMONIC_VMOVNTDQ,   ZYDIS_MNEMONIC_VMOVNTPD,
        ZYDIS_MNEMONIC_VMOVNTPS,  ZYDIS_MNEMONIC_MASKMOVQ,   ZYDIS_MNEMONIC_MOVDIRI,
        ZYDIS_MNEMONIC_MOVDIR64B, ZYDIS_MNEMONIC_MASKMOVDQU, ZYDIS_MNEMONIC_VMASKMOVDQU,
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i] == name)
            return true;
    return false;
}

static bool moves_data(const struct work *work)
{
    for (int i = 0; i < work->term_count; i++)
        if (work->terms[i].kind == KIND_loads || work->terms[i].kind == KIND_stores)
            return true;
    return false;
}

static struct operand describe_operand(const ZydisDecodedInstruction *instruction,
                                       const ZydisDecodedOperand *memory, const struct work *work)
{
    struct operand operand = {
        .base = general_register(memory->mem.base),
        .index = general_register(memory->mem.index),
        .scale = memory->mem.scale ? __builtin_ctz(memory->mem.scale) : 0,
        .bytes = memory->size / 8,
        .stores = memory->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
        .uses_fs = memory->mem.segment == ZYDIS_REGISTER_FS,
        .is_relative = memory->mem.base == ZYDIS_REGISTER_RIP || memory->mem.base == ZYDIS_REGISTER_EIP,
    };
    if (memory->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN) {
        operand.displacement_offset = instruction->raw.disp.offset;
        operand.displacement_bytes = instruction->raw.disp.size / 8;
    } else if (operand.base == RSP && operand.stores) {
        operand.adjustment = (int8_t)-operand.bytes;
    }
    if (work->unit == UNIT_REPEAT) {
        operand.type = RECORD_STRING;
    } else if (memory->mem.type == ZYDIS_MEMOP_TYPE_VSIB) {
        operand.type = RECORD_GATHER;
        operand.index = ZydisRegisterGetId(memory->mem.index);
        operand.index_bytes = instruction->opcode & 1 ? 8 : 4;
        operand.has_opmask = work->unit == UNIT_MASK_ON;
        operand.lanes = work->lanes;
        operand.mask = work->mask;
    } else if (operand.stores && is_non_temporal(instruction->mnemonic)) {
        operand.type = RECORD_STREAMING;
    }
    return operand;
}

void model_describe(uint32_t shape, const ZydisDecodedInstruction *instruction,
                    const ZydisDecodedOperand *operands, unsigned displacement_scale)
{
    arena_need(&arena, (shape + 1) * sizeof *shape_operands);
    struct operands *found = &shape_operands[shape];
    struct work work;
    classify(instruction, operands, &work);
    found->count = found->changed = 0;
    for (const ZydisDecodedOperand *operand = operands; operand < operands + instruction->operand_count;
         operand++)
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            found->changed |= register_bit(operand->reg.value);
    if (!models_accesses() || !moves_data(&work) || shapes[shape].operation > OP_RETURN)
        return;
    for (int i = 0; i < instruction->operand_count && found->count < MOST_OPERANDS; i++) {
        // Only the rows of a tile have no size.
        if (operands[i].type != ZYDIS_OPERAND_TYPE_MEMORY || !operands[i].size)
            continue;
        struct operand *operand = &found->each[found->count++];
        *operand = describe_operand(instruction, &operands[i], &work);
        operand->displacement_scale =
            instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX ? displacement_scale : 1;
    }
}
