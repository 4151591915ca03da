// What passes from translated code to the model.
#pragma once

#include "hierarchy.h"
#include "model.h"
#include "predictor.h"

// The log starts at a multiple of twice its size, so one bit of the cursor tells that it is full. Code looks
// at that bit often enough to stay within the room that follows.
enum { LOG_BYTES = 32 << 10, MOST_UNCHECKED_RECORDS = 256 };

struct record {
    uint64_t value;
    uint32_t tag;  // from the top: the probe, IS_SPECIAL, IS_STORE, and the bytes less one. Never zero.
    uint32_t mask; // of a gather
};

enum { TAG_BYTES = 63, IS_STORE = 64, IS_SPECIAL = 128, PROBE_SHIFT = 8 };

enum record_type {
    RECORD_ACCESS,    // an address
    RECORD_STREAMING, // that of a non-temporal store
    RECORD_GATHER,    // the address of element zero; the indices fill the next GATHER_RECORDS
    RECORD_STRING,    // rsi, and in the next three rdi, and both once more after the `rep` instruction
    RECORD_BRANCH,    // its low byte says whether it is taken
    RECORD_TARGET,
};

enum { GATHER_RECORDS = 4, STRING_RECORDS = 4, MOST_OPERANDS = 2 };

// A memory operand of a shape.
struct operand {
    uint8_t type;
    uint8_t base, index, scale; // NO_REGISTER where there is none; the scale is a shift
    uint8_t displacement_offset, displacement_bytes, displacement_scale;
    int8_t adjustment; // of a push
    uint16_t bytes;
    bool stores, uses_fs, is_relative;
    bool has_opmask;
    uint8_t lanes, index_bytes, mask; // of a gather, whose index is a vector register
};

struct operands {
    struct operand each[MOST_OPERANDS];
    uint8_t count;
    uint16_t changed; // the general registers that the instruction writes
};

// Whether a record's tag can say all about it.
static inline bool is_plain(const struct operand *operand)
{
    return operand->type == RECORD_ACCESS && !operand->uses_fs && operand->bytes <= TAG_BYTES + 1;
}

// The bytes that a record stands for, from the sum of its operand's registers.
struct extent {
    int64_t start, end;
    bool stores;
};

struct extent extent_of(const struct step *step, const struct operand *operand);

// Widens a step's extent. `taken` and the result have bit N for the Nth step after it.
uint64_t join_accesses(struct extent *extent, const struct step *step, int later_steps, uint64_t taken);

// A place in the cache that writes a record.
struct probe {
    uint32_t site;
    uint8_t type;
    union {
        uint64_t pc; // of a branch
        const struct operand *operand;
    };
};

// With a profile, events gather here until they go to their sites' counters.
enum { TALLIES = 1024 };

struct site_tally {
    uint32_t probe;
    uint64_t counts[EVENT_COUNT];
};

struct modelled_thread {
    _Alignas(64) uint8_t vector_state[PAGE_BYTES]; // the program's, while the log is played
    struct hierarchy hierarchy;
    struct record *first_record;
    uint32_t seating;       // the count of changes to affinity when it took its seat; zero before that
    uint64_t fs;            // read at most once for each log
    uint64_t faults_before; // when it last left the translator
    uint64_t counts[EVENT_COUNT];
    // By the low byte of a tag: an access hits if its masked distance from a line's start is below the limit.
    uint64_t hit_masks[1 << PROBE_SHIFT], hit_limits[1 << PROBE_SHIFT];
    struct predictor predictor;
    uint32_t busiest_site; // that of the log's most misses
    uint64_t most_misses;
    struct site_tally tallies[TALLIES];
    uint16_t used_tallies[TALLIES], used_count;
    struct set tlb[MOST_FIRST_SETS];
};

extern struct system model_system;
extern struct operands *shape_operands;
extern struct probe *probes;

static inline const struct record *record_after(const struct record *record)
{
    enum record_type type =
        record->tag & IS_SPECIAL ? probes[record->tag >> PROBE_SHIFT].type : RECORD_ACCESS;
    return record + (type == RECORD_STRING ? STRING_RECORDS : type == RECORD_GATHER ? 1 + GATHER_RECORDS : 1);
}

static inline bool models_branches(void)
{
    return wanted_kinds & KIND_BIT(branch_misses);
}

static inline bool models_accesses(void)
{
    return wanted_kinds & MODELLED_KINDS & ~KIND_BIT(branch_misses);
}

void operands_start(size_t capacity);
void capture_start(size_t code_bytes);

// Gives the thread the caches of a CPU that it may run on.
void keep_seated(struct modelled_thread *thread);

// It changes vector registers, and the record at `end`.
void play_log(struct modelled_thread *thread, struct record *end);
// Finds the probe's tally, or makes one.
uint64_t *open_tally(struct modelled_thread *thread, uint32_t probe);
