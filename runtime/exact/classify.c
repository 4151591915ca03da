// The rules are those of docs/exact-counts.md.
#include "classify.h"

#include "operations.h"

#include <stdbool.h>

enum { CACHE_LINE_BYTES = 64, FULL_TILE_BYTES = 1024, LINUX_SYSTEM_CALL_VECTOR = 0x80 };

static void add_term(struct term *terms, uint8_t *count, enum kind kind, unsigned amount)
{
    for (unsigned i = 0; i < *count; i++) {
        if (terms[i].kind == kind) {
            terms[i].amount += amount;
            return;
        }
    }
    terms[(*count)++] = (struct term){kind, amount};
}

static void add(struct work *work, enum kind kind, unsigned amount)
{
    add_term(work->terms, &work->term_count, kind, amount);
}

static void add_for_each_unit(struct work *work, enum kind kind, unsigned amount)
{
    add_term(work->unit_terms, &work->unit_term_count, kind, amount);
}

// Zydis gives SSE no vector length, and already reports 512 where embedded rounding reuses the length bits.
static unsigned vector_bits(const ZydisDecodedInstruction *instruction)
{
    return instruction->avx.vector_length ? instruction->avx.vector_length : 128;
}

// The number of the k register that masks the instruction, or 0.
static unsigned opmask(const ZydisDecodedInstruction *instruction)
{
    return instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX ? instruction->raw.evex.aaa : 0;
}

static void add_fp_arithmetic(const ZydisDecodedInstruction *instruction, struct work *work)
{
    static const struct {
        uint8_t scalar_kind, masked_off_kind, bits; // the packed kinds follow the scalar one
    } precisions[] = {
        [FORMAT_PD] = {KIND_fp_dp_scalar, KIND_flops_dp_masked_off, 64},
        [FORMAT_PS] = {KIND_fp_sp_scalar, KIND_flops_sp_masked_off, 32},
        [FORMAT_PH] = {KIND_fp_hp_scalar, KIND_flops_hp_masked_off, 16},
    };
    // A lane is what one mask bit governs: a number, real or complex.
    static const uint8_t lane_flops[] = {
        [OP_FP] = 1,           [OP_FP_DIVIDE] = 1,   [OP_FP_TWICE] = 2,
        [OP_FP_FOUR_FMAS] = 8, [OP_COMPLEX_MUL] = 6, [OP_COMPLEX_MULADD] = 8,
    };
    enum operation operation = operation_of(instruction->mnemonic);
    enum format format = format_of(instruction->mnemonic);
    bool scalar = format >= FORMAT_SD;
    unsigned precision = scalar ? format - FORMAT_SD : format;
    unsigned flops = lane_flops[operation];
    unsigned elements = operation == OP_COMPLEX_MUL || operation == OP_COMPLEX_MULADD ? 2 : 1;
    unsigned bits = vector_bits(instruction);

    if (scalar)
        add(work, precisions[precision].scalar_kind, flops);
    else
        add(work, precisions[precision].scalar_kind + 1 + bits / 256, flops / elements);
    add(work, KIND_fp_instructions, 1);
    if (operation == OP_FP_DIVIDE)
        add(work, KIND_fp_divides, 1);
    if (opmask(instruction)) {
        work->unit = UNIT_MASK_OFF;
        work->mask = opmask(instruction);
        work->lanes = scalar ? 1 : bits / (precisions[precision].bits * elements);
        add_for_each_unit(work, precisions[precision].masked_off_kind, flops);
    }
}

static bool is_string(const ZydisDecodedInstruction *instruction)
{
    return instruction->meta.category == ZYDIS_CATEGORY_STRINGOP ||
           instruction->meta.category == ZYDIS_CATEGORY_IOSTRINGOP;
}

static void add_operation(const ZydisDecodedInstruction *instruction, struct work *work)
{
    switch (operation_of(instruction->mnemonic)) {
    case OP_FP:
    case OP_FP_DIVIDE:
    case OP_FP_TWICE:
    case OP_FP_FOUR_FMAS:
    case OP_COMPLEX_MUL:
    case OP_COMPLEX_MULADD:
        add_fp_arithmetic(instruction, work);
        break;
    case OP_BF16_DOT:
        add(work, KIND_flops_bf16, 2 * vector_bits(instruction) / 16);
        add(work, KIND_fp_instructions, 1);
        break;
    case OP_X87_DIVIDE:
        add(work, KIND_fp_divides, 1);
        __attribute__((fallthrough));
    case OP_X87:
        add(work, KIND_flops_x87, 1);
        add(work, KIND_fp_instructions, 1);
        break;
    case OP_FP_COMPARE:
        if (!is_string(instruction)) // cmpsd also names a string instruction
            add(work, KIND_fp_compares, 1);
        break;
    case OP_FP_CONVERT:
        add(work, KIND_fp_conversions, 1);
        break;
    case OP_INT_DIVIDE:
        add(work, KIND_int_divides, 1);
        __attribute__((fallthrough));
    case OP_INT:
        add(work, KIND_int_ops, 1);
        break;
    case OP_VECTOR_INT:
        add(work, KIND_vector_int_ops, 1);
        break;
    case OP_TILE:
        add(work, KIND_tile_instructions, 1);
        break;
    case OP_OTHER:
    case OP_NO_ACCESS:
    case OP_SAVE_STATE:
    case OP_STORE_LINE:
        break;
    }
}

static void add_control(const ZydisDecodedInstruction *instruction, struct work *work)
{
    if (instruction->meta.isa_ext == ZYDIS_ISA_EXT_RTM) // Zydis files xbegin, xend and xabort under branches
        return;
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        add(work, KIND_branches, 1);
        add(work, KIND_conditional_branches, 1);
        break;
    case ZYDIS_CATEGORY_CALL:
        add(work, KIND_branches, 1);
        add(work, KIND_calls, 1);
        break;
    case ZYDIS_CATEGORY_UNCOND_BR:
    case ZYDIS_CATEGORY_RET:
        add(work, KIND_branches, 1);
        break;
    case ZYDIS_CATEGORY_SYSCALL:
        add(work, KIND_system_calls, 1);
        break;
    case ZYDIS_CATEGORY_INTERRUPT:
        if (instruction->raw.imm[0].value.u == LINUX_SYSTEM_CALL_VECTOR)
            add(work, KIND_system_calls, 1);
        break;
    default:
        break;
    }
}

static bool modrm_names_memory(const ZydisDecodedInstruction *instruction)
{
    return (instruction->attributes & ZYDIS_ATTRIB_HAS_MODRM) && instruction->raw.modrm.mod != 3;
}

// Everything but loads and stores, which alone need the operands.
static void classify_opcode(const ZydisDecodedInstruction *instruction, struct work *work)
{
    work->terms[0] = (struct term){KIND_instructions, 1};
    work->term_count = 1;
    work->unit_term_count = work->lanes = work->lane_bytes = work->mask = 0;
    work->unit = UNIT_NONE;
    add_operation(instruction, work);
    add_control(instruction, work);
    if ((instruction->attributes & ZYDIS_ATTRIB_HAS_LOCK) ||
        (instruction->mnemonic == ZYDIS_MNEMONIC_XCHG && modrm_names_memory(instruction)))
        add(work, KIND_atomics, 1);
}

static bool may_access_memory(const ZydisDecodedInstruction *instruction)
{
    if (operation_of(instruction->mnemonic) == OP_NO_ACCESS || instruction->mnemonic == ZYDIS_MNEMONIC_LEA)
        return false;
    if (modrm_names_memory(instruction) || instruction->raw.disp.size)
        return true;
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_CALL:
    case ZYDIS_CATEGORY_RET:
    case ZYDIS_CATEGORY_PUSH:
    case ZYDIS_CATEGORY_POP:
    case ZYDIS_CATEGORY_STRINGOP:
    case ZYDIS_CATEGORY_IOSTRINGOP:
    case ZYDIS_CATEGORY_MISC: // enter, leave, xlat
    case ZYDIS_CATEGORY_CLZERO:
    case ZYDIS_CATEGORY_PADLOCK:
        return true;
    default:
        return instruction->mnemonic == ZYDIS_MNEMONIC_MASKMOVQ ||
               instruction->mnemonic == ZYDIS_MNEMONIC_MASKMOVDQU ||
               instruction->mnemonic == ZYDIS_MNEMONIC_VMASKMOVDQU;
    }
}

// Zydis sizes the memory operand of a gather or scatter as one element.
static void set_gather_unit(const ZydisDecodedInstruction *instruction, const ZydisDecodedOperand *operands,
                            unsigned element_bytes, struct work *work)
{
    bool wide_indices = instruction->opcode & 1;
    work->lanes = vector_bits(instruction) / 8 / (wide_indices ? 8 : element_bytes);
    if (instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX) {
        work->unit = UNIT_MASK_ON;
        work->mask = opmask(instruction);
    } else {
        work->unit = UNIT_VECTOR_MASK;
        work->mask = ZydisRegisterGetId(operands[2].reg.value);
        work->lane_bytes = element_bytes;
    }
}

static void add_accesses(struct work *work, enum kind kind, unsigned count, unsigned bytes_each)
{
    enum kind bytes_kind = kind == KIND_loads ? KIND_load_bytes : KIND_store_bytes;
    add(work, kind, count);
    if (work->unit == UNIT_NONE || work->unit == UNIT_MASK_OFF)
        add(work, bytes_kind, count * bytes_each);
    else
        add_for_each_unit(work, bytes_kind, bytes_each);
}

// Zydis shows only the first push of `enter`; a nested one also copies the enclosing frame pointers.
static void add_nested_frames(const ZydisDecodedInstruction *instruction, struct work *work)
{
    unsigned level = instruction->raw.imm[1].value.u % 32, bytes = instruction->operand_width / 8;
    if (level > 0)
        add_accesses(work, KIND_stores, level, bytes);
    if (level > 1)
        add_accesses(work, KIND_loads, level - 1, bytes);
}

static void add_memory(const ZydisDecodedInstruction *instruction, const ZydisDecodedOperand *operands,
                       struct work *work)
{
    const ZydisInstructionAttributes repeated =
        ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE;
    enum operation operation = operation_of(instruction->mnemonic);

    if (is_string(instruction) && (instruction->attributes & repeated))
        work->unit = UNIT_REPEAT;
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const ZydisDecodedOperand *operand = &operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
            continue;
        unsigned bytes = operand->size ? operand->size / 8 : FULL_TILE_BYTES; // only tile rows have no size
        if (operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB)
            set_gather_unit(instruction, operands, bytes, work);
        if ((operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ) && operation != OP_SAVE_STATE)
            add_accesses(work, KIND_loads, 1, bytes);
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            add_accesses(work, KIND_stores, 1, bytes);
    }
    if (operation == OP_STORE_LINE)
        add_accesses(work, KIND_stores, 1, CACHE_LINE_BYTES);
    if (instruction->mnemonic == ZYDIS_MNEMONIC_ENTER)
        add_nested_frames(instruction, work);
}

void classify(const ZydisDecodedInstruction *instruction, const ZydisDecodedOperand *operands,
              struct work *work)
{
    classify_opcode(instruction, work);
    if (may_access_memory(instruction))
        add_memory(instruction, operands, work);
}
