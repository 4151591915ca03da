// What each mnemonic computes, in one byte: an operation and, for floating-point arithmetic, a format.
#pragma once

#include <Zydis/Mnemonic.h>
#include <stdint.h>

enum operation {
    OP_OTHER, // moves, shuffles and control: only their memory operands count

    // These have a format.
    OP_FP,             // 1 operation a lane
    OP_FP_DIVIDE,      // 1, on the divider
    OP_FP_TWICE,       // 2: fused multiply-add and dot product
    OP_FP_FOUR_FMAS,   // 8
    OP_COMPLEX_MUL,    // 6 for each complex number
    OP_COMPLEX_MULADD, // 8 for each complex number

    OP_BF16_DOT,
    OP_X87,
    OP_X87_DIVIDE,
    OP_FP_COMPARE,
    OP_FP_CONVERT,
    OP_INT,
    OP_INT_DIVIDE,
    OP_VECTOR_INT,
    OP_TILE,

    // Zydis's memory operands do not say what these access.
    OP_NO_ACCESS,  // names an address and leaves its data alone
    OP_SAVE_STATE, // only stores
    OP_STORE_LINE, // stores 64 bytes at an address in a register
};

// Named by the suffix of the mnemonic: packed or scalar; double, single or half.
enum format { FORMAT_PD, FORMAT_PS, FORMAT_PH, FORMAT_SD, FORMAT_SS, FORMAT_SH };

enum { OPERATION_BITS = 5 };

extern const uint8_t operations[ZYDIS_MNEMONIC_MAX_VALUE + 1] __attribute__((visibility("hidden")));

static inline enum operation operation_of(ZydisMnemonic mnemonic)
{
    return operations[mnemonic] & ((1 << OPERATION_BITS) - 1);
}

static inline enum format format_of(ZydisMnemonic mnemonic)
{
    return operations[mnemonic] >> OPERATION_BITS;
}
