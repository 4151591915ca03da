// Properties that hold for any bytes that decode.
#include "checks.h"

#include <stdlib.h>

enum { TRIALS = 2000000, SEED = 20250101 };

static kind_set check_terms(const struct decoded *decoded, const struct term *terms, unsigned count,
                            unsigned capacity)
{
    kind_set kinds = 0;
    if (count > capacity) {
        fail(decoded, "%u terms overflow the array", count);
        return 0;
    }
    for (unsigned i = 0; i < count; i++) {
        if (terms[i].kind >= KIND_spin_instructions || terms[i].amount == 0 || kinds >> terms[i].kind & 1)
            fail(decoded, "term %u is unknown, zero or repeated", i);
        else
            kinds |= (kind_set)1 << terms[i].kind;
    }
    return kinds;
}

static void check_unit(const struct decoded *decoded)
{
    const struct work *work = &decoded->work;
    bool opmask = work->unit == UNIT_MASK_OFF || work->unit == UNIT_MASK_ON;
    if ((work->unit == UNIT_NONE) != (work->unit_term_count == 0))
        fail(decoded, "a unit without work, or work without a unit");
    if (opmask && (work->mask < 1 || work->mask > 7 || work->lanes < 1 || work->lanes > 32))
        fail(decoded, "k%u with %u lanes", work->mask, work->lanes);
    if (work->unit == UNIT_VECTOR_MASK &&
        (work->mask > 15 || work->lanes < 2 || work->lanes * work->lane_bytes > 32))
        fail(decoded, "vector %u with %u lanes of %u bytes", work->mask, work->lanes, work->lane_bytes);
}

static void check_properties(const struct decoded *decoded)
{
    const struct work *work = &decoded->work;
    kind_set kinds = check_terms(decoded, work->terms, work->term_count, WORK_TERMS) |
                     check_terms(decoded, work->unit_terms, work->unit_term_count, WORK_UNIT_TERMS);
    check_unit(decoded);
    if (amount_of(work, KIND_instructions) != 1)
        fail(decoded, "not one instruction");
    if (!(kinds & KIND_BIT(loads)) != !(kinds & KIND_BIT(load_bytes)) ||
        !(kinds & KIND_BIT(stores)) != !(kinds & KIND_BIT(store_bytes)))
        fail(decoded, "accesses without bytes, or bytes without an access");
}

// Uniform bytes would seldom be vector instructions.
static void steer(uint8_t *bytes, unsigned trial)
{
    static const uint8_t prefixes[] = {0x66, 0xf2, 0xf3, 0xf0, 0x67, 0x48};
    switch (trial % 4) {
    case 0:
        bytes[0] = prefixes[bytes[0] % sizeof prefixes];
        bytes[1] = bytes[1] & 1 ? 0x0f : bytes[14];
        break;
    case 1:
        bytes[0] = 0xc4;
        bytes[1] &= 0xe3;
        break;
    case 2:
        bytes[0] = 0x62;
        bytes[1] &= 0xf7;
        bytes[2] |= bytes[14] & 1 ? 0x7c : 0x04;
        break;
    default:
        break;
    }
}

unsigned check_random_bytes(void)
{
    unsigned short state[3] = {SEED & 0xffff, SEED >> 16};
    unsigned count = 0;
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
        struct decoded decoded;
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = nrand48(state) >> 16;
        steer(bytes, trial);
        if (decode(bytes, sizeof bytes, &decoded)) {
            check_properties(&decoded);
            count++;
        }
    }
    return count;
}
