// What the three checks of the instruction classifier share.
#pragma once

#include "runtime/exact/classify.h"

#include <stdbool.h>
#include <stddef.h>

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    const uint8_t *bytes;
    struct work work;
};

extern const char *const kind_names[KIND_COUNT];

// Decodes and classifies; false where the bytes are no instruction.
bool decode(const uint8_t *bytes, size_t length, struct decoded *decoded);

// The amount of a kind for each execution.
unsigned amount_of(const struct work *work, enum kind kind);

// Reports a fault, with the instruction, and makes the program fail.
void fail(const struct decoded *decoded, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Each returns how many cases it checked.
unsigned check_examples(void);
unsigned check_mnemonics(void);
unsigned check_random_bytes(void);
