// A shape is an instruction without its displacement and immediate values. Programs repeat a few thousand
// shapes, so each is decoded and classified once. The caller holds the lock.
#pragma once

#include "classify.h"
#include "system.h"

enum operation {
    OP_PLAIN, // copied as it is
    OP_NOTHING,
    OP_PAUSE,
    OP_BRANCH,
    OP_SHORT_BRANCH, // loop and jrcxz, which have no long form
    OP_CALL,
    OP_INDIRECT_CALL,
    OP_GUARD, // no instruction: checks that the code after it is unchanged
    // A block ends with one of these.
    OP_JUMP,
    OP_TRANSACTION,
    OP_INDIRECT_JUMP,
    OP_RETURN,
    OP_FAULT,    // always faults
    OP_TRAP,     // raises a signal once it has run
    OP_CONTINUE, // no instruction: goes on in another block
    OP_SYSCALL,
    OP_CPUID,
    OP_USES_GS,
    OP_FAR,
    OP_UNKNOWN,
};

enum { MAX_INSTRUCTION_BYTES = 15, NO_REGISTER = 0xff };

struct shape {
    uint64_t key;
    const struct work *work; // of the wanted kinds only
    uint8_t operation, length;
    uint8_t opcode, modrm_offset;
    uint8_t relative_offset, relative_bytes;    // a branch's distance, or a rip-relative displacement
    uint8_t borrowed;                           // a free register to address a rip-relative operand with
    uint8_t overwritten;                        // a register that it sets without reading it or faulting
    uint16_t used;                              // the general registers that it reads or writes
    bool reads_flags : 1, overwrites_flags : 1; // those that `inc` changes
    bool reads_carry : 1, overwrites_carry : 1;
    bool rip_relative : 1, may_fault : 1, may_change_code : 1, short_addresses : 1, uses_fs : 1;
    bool disturbs_stack : 1; // it stores or moves the stack pointer, other than by a push or pop
    int8_t pushes;           // 1 or -1
    uint8_t extension;       // the REX.X and REX.B bits
};

// Shapes that stand for no decoded instruction.
enum { SHAPE_NONE, SHAPE_CONTINUE, SHAPE_GUARD, SHAPE_UNKNOWN, FIRST_DECODED_SHAPE };

extern struct shape *shapes;

void shapes_start(kind_set wanted, size_t capacity, bool has_fs_instructions);
bool shapes_full(void);
void shapes_clear(void);

// SHAPE_NONE if the instruction is longer than `available`. `bytes` must have room for 16.
uint32_t shape_of(const uint8_t *bytes, size_t available);

// Zero unless it is a general register, or part of one.
uint16_t register_bit(ZydisRegister name);

// The address that a direct branch or a rip-relative operand names.
uint64_t relative_target(const struct shape *shape, const uint8_t *bytes, uint64_t pc);

static inline bool ends_block(const struct shape *shape)
{
    return shape->operation >= OP_JUMP;
}

static inline bool is_call(const struct shape *shape)
{
    return shape->operation == OP_CALL || shape->operation == OP_INDIRECT_CALL;
}

static inline bool is_conditional(const struct shape *shape)
{
    return shape->operation == OP_BRANCH || shape->operation == OP_SHORT_BRANCH;
}
