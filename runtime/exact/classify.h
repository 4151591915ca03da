// The work that one execution of an instruction does.
#pragma once

#include "kinds.h"

#include <Zydis/Zydis.h>

enum { WORK_TERMS = 10, WORK_UNIT_TERMS = 2 };

struct term {
    uint16_t kind;
    uint16_t amount;
};

// Work that only the running program knows comes in units, which the translated code counts.
enum unit {
    UNIT_NONE,
    UNIT_REPEAT,      // one element of a `rep` string instruction
    UNIT_MASK_OFF,    // one lane that the AVX-512 mask switches off
    UNIT_MASK_ON,     // one lane that the AVX-512 mask selects (gather, scatter)
    UNIT_VECTOR_MASK, // one lane whose sign bit is set in a vector register (AVX2 gather)
};

struct work {
    struct term terms[WORK_TERMS];           // for each execution; no kind twice, no zero amount
    struct term unit_terms[WORK_UNIT_TERMS]; // for each unit
    uint8_t term_count, unit_term_count;
    uint8_t unit;       // enum unit
    uint8_t lanes;      // the masked units: how many low lanes the instruction looks at
    uint8_t lane_bytes; // UNIT_VECTOR_MASK: 4 or 8
    uint8_t mask;       // the number of the k, xmm or ymm register that holds the mask
};

// `operands` holds all of them, the hidden ones too. Leaves spin_instructions to the caller.
void classify(const ZydisDecodedInstruction *instruction, const ZydisDecodedOperand *operands,
              struct work *work);
