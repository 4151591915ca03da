// Walks the opcode maps, and judges each instruction without the table: by its spelling, and by the
// categories and operands that Zydis reports.
#include "checks.h"
#include "runtime/exact/operations.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

enum spelling {
    ARITHMETIC,
    TWO_OPERATIONS,
    FOUR_FMAS,
    COMPLEX_PRODUCT,
    COMPLEX_FMA,
    PAIR_3DNOW,
    SCALAR_3DNOW,
    X87,
    DIVIDES,
    COMPARES,
    CONVERTS,
    INTEGER,
    VECTOR_INTEGER,
    REARRANGES,
    NO_ACCESS,
    NEVER_DECODED,
    SPELLINGS
};

#define TYPE "[ps][dsh]"
static const char *const patterns[SPELLINGS] = {
    [ARITHMETIC] = "v?(h?add|h?sub|addsub|mul|div|min|max|sqrt|(rcp|rsqrt)(14|28)?)" TYPE,
    [TWO_OPERATIONS] = "(v?dp|vfn?m(add|sub|addsub|subadd)(132|213|231)?)" TYPE,
    [FOUR_FMAS] = "v4fn?madd" TYPE,
    [COMPLEX_PRODUCT] = "vfc?mulc" TYPE,
    [COMPLEX_FMA] = "vfc?maddc" TYPE,
    [PAIR_3DNOW] = "pf(add|subr?|mul|min|max|p?n?acc)",
    [SCALAR_3DNOW] = "pf(rcp|sqrt)",
    [X87] = "fi?(add|subr?|mul|divr?|sqrt)p?",
    [DIVIDES] = "(v|fi?)?(div|sqrt).+|fi?div|fsqrt",
    [COMPARES] = "v?cmp" TYPE "|v?u?comis[dsh]|f[iu]?comi?p*|ftst|pfcmp..",
    [CONVERTS] = "v?cvt.*|f[ib](ld|stt?p?)|p[fi]2[fi].",
    // Zydis files these under their extensions, not under what they do.
    [INTEGER] = "lea|crc32|popcnt|lzcnt|tzcnt|bls.*",
    [VECTOR_INTEGER] = "v?p[^f].*|v?(aes|sha[12]|gf2p8).*|v?(m|db)psadbw",
    [REARRANGES] = "v?p(ack|align|blend|broadcast|cmov|compress|erm|perm|expand|extr|gather|insr|maskmov|mov|"
                   "scatter|shuf|swap|unpck).*",
    [NO_ACCESS] = "nop|ud[01]|invlpg|bndmov|cl(flush.*|wb|demote|evict.)|v?prefetch.*|v(gather|scatter)pf.*",
    // Invalid in 64-bit mode, or of the first Xeon Phi.
    [NEVER_DECODED] =
        "invalid|aa[adms]|da[as]|arpl|bound|into|jcxz|l[de]s|p(op|ush)(ad?|fd)|salc|k(mov|not|ortest)|"
        "v(addn|addsets|cvtfxpnt|exp223|fixupnan|fmadd233|gm[ai]|loadunpack|log2|movnr|packstore|"
        "padc|paddset|pcmplt|permf32|pmadd23|pmulhu?d|psbb|psub(r|set)|rcp23|rndfxpnt|rsqrt23|"
        "scaleps|subr|(gather|scatter)pf0hint).*",
};

static bool spelled[ZYDIS_MNEMONIC_MAX_VALUE + 1][SPELLINGS];
static bool seen[ZYDIS_MNEMONIC_MAX_VALUE + 1];

static void match_spellings(void)
{
    for (unsigned spelling = 0; spelling < SPELLINGS; spelling++) {
        regex_t regex;
        if (regcomp(&regex, patterns[spelling], REG_EXTENDED) != 0)
            abort();
        for (unsigned mnemonic = 0; mnemonic <= ZYDIS_MNEMONIC_MAX_VALUE; mnemonic++) {
            const char *name = ZydisMnemonicGetString(mnemonic);
            regmatch_t match;
            spelled[mnemonic][spelling] =
                regexec(&regex, name, 1, &match, 0) == 0 && match.rm_so == 0 && !name[match.rm_eo];
        }
        regfree(&regex);
    }
}

// The width of the widest MMX or vector register among the operands, or 0.
static unsigned widest_vector(const struct decoded *decoded)
{
    unsigned widest = 0;
    for (unsigned i = 0; i < decoded->instruction.operand_count; i++) {
        if (decoded->operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER)
            continue;
        ZydisRegisterClass class = ZydisRegisterGetClass(decoded->operands[i].reg.value);
        unsigned bits = ZydisRegisterClassGetWidth(ZYDIS_MACHINE_MODE_LONG_64, class);
        if (class >= ZYDIS_REGCLASS_MMX && class <= ZYDIS_REGCLASS_ZMM && bits > widest)
            widest = bits;
    }
    return widest;
}

static void judge_vector_arithmetic(const struct decoded *decoded, unsigned *expected)
{
    const bool *is = spelled[decoded->instruction.mnemonic];
    unsigned count = is[ARITHMETIC] + 2 * is[TWO_OPERATIONS] + 8 * is[FOUR_FMAS] + 3 * is[COMPLEX_PRODUCT] +
                     4 * is[COMPLEX_FMA];
    if (!count)
        return;
    const char *suffix = strchr(ZydisMnemonicGetString(decoded->instruction.mnemonic), 0) - 2;
    enum kind scalar;
    switch (decoded->operands[0].element_type) {
    case ZYDIS_ELEMENT_TYPE_FLOAT64:
        scalar = KIND_fp_dp_scalar;
        break;
    case ZYDIS_ELEMENT_TYPE_FLOAT32:
        scalar = KIND_fp_sp_scalar;
        break;
    case ZYDIS_ELEMENT_TYPE_FLOAT16:
        scalar = KIND_fp_hp_scalar;
        break;
    default:
        fail(decoded, "its destination is not floating-point");
        return;
    }
    unsigned bits = widest_vector(decoded);
    if (suffix[0] == 's')
        expected[scalar] = is[COMPLEX_PRODUCT] || is[COMPLEX_FMA] ? 2 * count : count;
    else
        expected[scalar + (bits == 128 ? 1 : bits == 256 ? 2 : 3)] = count;
}

static void judge_floating_point(const struct decoded *decoded, unsigned *expected)
{
    const bool *is = spelled[decoded->instruction.mnemonic];
    judge_vector_arithmetic(decoded, expected);
    expected[KIND_fp_sp_scalar] += 2 * is[PAIR_3DNOW] + is[SCALAR_3DNOW];
    expected[KIND_flops_x87] = is[X87];
    if (decoded->instruction.mnemonic == ZYDIS_MNEMONIC_VDPBF16PS)
        expected[KIND_flops_bf16] = 4 * decoded->operands[0].element_count;
    for (unsigned kind = KIND_fp_dp_scalar; kind < KIND_fp_instructions; kind++)
        expected[KIND_fp_instructions] |= expected[kind] != 0;
    expected[KIND_fp_divides] = is[DIVIDES];
    expected[KIND_fp_compares] =
        is[COMPARES] && decoded->instruction.meta.category != ZYDIS_CATEGORY_STRINGOP;
    expected[KIND_fp_conversions] = is[CONVERTS];
}

static bool is_integer_category(ZydisInstructionCategory category)
{
    switch (category) {
    case ZYDIS_CATEGORY_ADOX_ADCX:
    case ZYDIS_CATEGORY_BINARY:
    case ZYDIS_CATEGORY_BITBYTE:
    case ZYDIS_CATEGORY_BMI1:
    case ZYDIS_CATEGORY_BMI2:
    case ZYDIS_CATEGORY_LOGICAL:
    case ZYDIS_CATEGORY_ROTATE:
    case ZYDIS_CATEGORY_SEMAPHORE:
    case ZYDIS_CATEGORY_SHIFT:
    case ZYDIS_CATEGORY_TBM:
        return true;
    default:
        return false;
    }
}

static void judge_integers(const struct decoded *decoded, unsigned *expected)
{
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    const bool *is = spelled[instruction->mnemonic];
    ZydisISAExt extension = instruction->meta.isa_ext;
    if (widest_vector(decoded))
        expected[KIND_vector_int_ops] = (is[VECTOR_INTEGER] && !is[REARRANGES] && !is[CONVERTS]) ||
                                        instruction->meta.category == ZYDIS_CATEGORY_LOGICAL_FP;
    else
        expected[KIND_int_ops] = is[INTEGER] || (is_integer_category(instruction->meta.category) &&
                                                 extension != ZYDIS_ISA_EXT_RTM);
    expected[KIND_int_divides] = instruction->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT &&
                                 (instruction->opcode | 1) == 0xf7 && instruction->raw.modrm.reg >= 6;
    expected[KIND_tile_instructions] = extension == ZYDIS_ISA_EXT_AMX_TILE ||
                                       extension == ZYDIS_ISA_EXT_AMX_BF16 ||
                                       extension == ZYDIS_ISA_EXT_AMX_INT8;
}

static void judge_control(const struct decoded *decoded, unsigned *expected)
{
    const char *name = ZydisMnemonicGetString(decoded->instruction.mnemonic);
    bool call = strcmp(name, "call") == 0, jump = strcmp(name, "jmp") == 0;
    bool conditional = (name[0] == 'j' && !jump) || strncmp(name, "loop", 4) == 0;
    expected[KIND_calls] = call;
    expected[KIND_conditional_branches] = conditional;
    expected[KIND_branches] =
        call || jump || conditional || strcmp(name, "ret") == 0 || strncmp(name, "iret", 4) == 0;
    expected[KIND_system_calls] = strcmp(name, "syscall") == 0 || strcmp(name, "sysenter") == 0;
}

// The examples check the amounts. Here, no memory operand may be overlooked and none invented.
static void check_accesses(const struct decoded *decoded)
{
    bool expected = decoded->instruction.mnemonic == ZYDIS_MNEMONIC_CLZERO;
    for (unsigned i = 0; i < decoded->instruction.operand_count; i++)
        expected |= decoded->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY && decoded->operands[i].actions;
    expected &= !spelled[decoded->instruction.mnemonic][NO_ACCESS];
    if (expected != (amount_of(&decoded->work, KIND_loads) || amount_of(&decoded->work, KIND_stores)))
        fail(decoded, "expected %s", expected ? "a load or store" : "no load or store");
}

static void judge(const uint8_t *bytes)
{
    struct decoded decoded;
    if (!decode(bytes, ZYDIS_MAX_INSTRUCTION_LENGTH, &decoded))
        return;
    seen[decoded.instruction.mnemonic] = true;
    unsigned expected[KIND_COUNT] = {[KIND_instructions] = 1};
    judge_floating_point(&decoded, expected);
    judge_integers(&decoded, expected);
    judge_control(&decoded, expected);
    check_accesses(&decoded);
    for (unsigned kind = 0; kind < KIND_COUNT; kind++) {
        bool of_memory = (kind >= KIND_loads && kind <= KIND_store_bytes) || kind == KIND_atomics;
        if (!of_memory && amount_of(&decoded.work, kind) != expected[kind])
            fail(&decoded, "%s is %u, not %u", kind_names[kind], amount_of(&decoded.work, kind),
                 expected[kind]);
    }
}

// Every opcode after a prefix: with memory and each reg field, then with every `step`th pair of registers.
static void walk_opcodes(const uint8_t *prefix, size_t length, unsigned step)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH] = {0};
    memcpy(bytes, prefix, length);
    bytes[length + 2] = 0x20; // a SIB byte whose index is neither the destination nor the mask
    for (unsigned opcode = 0; opcode < 256; opcode++) {
        bytes[length] = opcode;
        for (unsigned modrm = 0x04; modrm < 0x100; modrm += modrm < 0x3c ? 8 : modrm == 0x3c ? 0x84 : step) {
            bytes[length + 1] = modrm;
            judge(bytes);
        }
    }
}

static void walk_legacy(void)
{
    static const uint8_t prefixes[] = {0x3e, 0x66, 0xf2, 0xf3, 0x67};
    for (size_t i = 0; i < sizeof prefixes; i++)
        for (unsigned rex = 0x40; rex <= 0x48; rex += 8)
            for (unsigned map = 0; map < 4; map++)
                walk_opcodes((uint8_t[]){prefixes[i], rex, 0x0f, map == 2 ? 0x38 : 0x3a},
                             map < 2 ? 2 + map : 4, 1);
    for (unsigned opcode = 0; opcode < 256; opcode++) // 3DNow! has it last
        judge((uint8_t[ZYDIS_MAX_INSTRUCTION_LENGTH]){0x0f, 0x0f, 0xc1, opcode});
}

static void walk_vector(void)
{
    for (unsigned map = 0; map <= 10; map++) {
        for (unsigned wide = 0; wide <= 0x80; wide += 0x80) {
            for (unsigned length_and_prefix = 0; length_and_prefix < 8; length_and_prefix++)
                walk_opcodes((uint8_t[]){map < 8 ? 0xc4 : 0x8f, 0xe0 | map, wide | 0x78 | length_and_prefix},
                             3, 5);
            // EVEX: each prefix, length and broadcast or rounding bit, without a mask and with k1
            for (unsigned bits = 0; map < 8 && bits < 64; bits++)
                walk_opcodes((uint8_t[]){0x62, 0xf0 | map, wide | 0x7c | (bits & 3),
                                         (bits >> 3) << 4 | 0x08 | (bits >> 2 & 1)},
                             4, 10);
        }
    }
}

unsigned check_mnemonics(void)
{
    match_spellings();
    walk_legacy();
    walk_vector();
    for (unsigned mnemonic = 0; mnemonic <= ZYDIS_MNEMONIC_MAX_VALUE; mnemonic++)
        if (!seen[mnemonic] && (!spelled[mnemonic][NEVER_DECODED] || operation_of(mnemonic) != OP_OTHER))
            fail(NULL, "%s was not reached", ZydisMnemonicGetString(mnemonic));
    return ZYDIS_MNEMONIC_MAX_VALUE;
}
