// What the translator counts. The Lua source `exact` makes quantities out of these.
#pragma once

#include <stdint.h>

// An fp_PRECISION_WIDTH kind counts as Intel's FP_ARITH_INST_RETIRED does: 1 an instruction, 2 a fused
// multiply-add. Multiplying by the lanes gives FLOPs.
#define LUPE_KINDS(X)                                                                              \
    X(instructions)                                                                                \
    X(fp_dp_scalar)                                                                                \
    X(fp_dp_128)                                                                                   \
    X(fp_dp_256)                                                                                   \
    X(fp_dp_512)                                                                                   \
    X(fp_sp_scalar)                                                                                \
    X(fp_sp_128)                                                                                   \
    X(fp_sp_256)                                                                                   \
    X(fp_sp_512)                                                                                   \
    X(fp_hp_scalar)                                                                                \
    X(fp_hp_128)                                                                                   \
    X(fp_hp_256)                                                                                   \
    X(fp_hp_512)                                                                                   \
    X(flops_bf16)                                                                                  \
    X(flops_x87)                                                                                   \
    X(flops_dp_masked_off) /* FLOPs of the lanes that an AVX-512 mask switched off */              \
    X(flops_sp_masked_off)                                                                         \
    X(flops_hp_masked_off)                                                                         \
    X(fp_instructions) /* instructions that add to any kind above */                               \
    X(fp_compares)                                                                                 \
    X(fp_conversions)                                                                              \
    X(fp_divides) /* divide and square-root instructions */                                        \
    X(int_divides)                                                                                 \
    X(int_ops)        /* arithmetic, logic, shift and compare instructions on general registers */ \
    X(vector_int_ops) /* the same on vector registers, 1 an instruction */                         \
    X(tile_instructions)                                                                           \
    X(loads)                                                                                       \
    X(stores)                                                                                      \
    X(load_bytes)                                                                                  \
    X(store_bytes)                                                                                 \
    X(branches) /* every jump, call and return */                                                  \
    X(conditional_branches)                                                                        \
    X(calls)                                                                                       \
    X(atomics)                                                                                     \
    X(system_calls)                                                                                \
    X(spin_instructions) /* the instructions of wait loops that hold `pause` */                    \
    LUPE_MODELLED_KINDS(X)

// These come from the model, which runs only if one of them is wanted.
#define LUPE_MODELLED_KINDS(X) \
    X(l1d_misses)              \
    X(l2_requests)             \
    X(l2_load_bytes)           \
    X(l2_evict_bytes)          \
    X(l2_misses)               \
    X(l3_requests)             \
    X(l3_load_bytes)           \
    X(l3_evict_bytes)          \
    X(l3_misses)               \
    X(mem_read_bytes)          \
    X(mem_write_bytes)         \
    X(dtlb_load_misses)        \
    X(dtlb_store_misses)       \
    X(hitm_local)              \
    X(hitm_remote)             \
    X(false_sharing_misses)    \
    X(true_sharing_misses)     \
    X(split_accesses)          \
    X(user_faults)             \
    X(branch_misses)

enum kind {
#define X(name) KIND_##name,
    LUPE_KINDS(X)
#undef X
        KIND_COUNT
};

enum { FIRST_MODELLED_KIND = KIND_l1d_misses };

typedef uint64_t kind_set;

_Static_assert(KIND_COUNT <= 56, "a row keeps its kinds above a byte of state");

#define KIND_BIT(name) ((kind_set)1 << KIND_##name)
#define EVERY_KIND (((kind_set)1 << KIND_COUNT) - 1)
#define MODELLED_KINDS (EVERY_KIND & -((kind_set)1 << FIRST_MODELLED_KIND))
