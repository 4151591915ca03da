// Joins the neighbouring accesses of a run, so that one record stands for several: pushes, the fields of a
// structure, the load and store of an update. They use the same lines as before, and dirty the same.
#include "log.h"

#include "../notes.h"

// These must know each access's own kind, size or instruction.
#define UNJOINED_KINDS (KIND_BIT(split_accesses) | KIND_BIT(dtlb_load_misses) | KIND_BIT(dtlb_store_misses))

static int64_t displacement_of(const struct step *step, const struct operand *operand)
{
    int64_t value = 0;
    __builtin_memcpy(&value, step->bytes + operand->displacement_offset, sizeof value);
    if (operand->displacement_bytes == 1)
        return (int64_t)(int8_t)value * operand->displacement_scale;
    return operand->displacement_bytes == 8 ? value : operand->displacement_bytes ? (int32_t)value : 0;
}

struct extent extent_of(const struct step *step, const struct operand *operand)
{
    int64_t start =
        operand->is_relative ? (int64_t)step->target : displacement_of(step, operand) + operand->adjustment;
    return (struct extent){start, (int64_t)((uint64_t)start + operand->bytes), operand->stores};
}

// The step's only operand, if it can be joined.
static const struct operand *joinable(const struct step *step)
{
    const struct operands *operands = &shape_operands[step->shape];
    return operands->count == 1 && is_plain(operands->each) && !step_shape(step)->short_addresses
               ? operands->each
               : NULL;
}

static bool covers(struct extent outer, struct extent inner)
{
    return outer.start <= inner.start && inner.end <= outer.end;
}

static bool adjoin(struct extent *extent, struct extent other, int64_t moved)
{
    other.start += moved;
    other.end += moved;
    struct extent both = {other.start < extent->start ? other.start : extent->start,
                          other.end > extent->end ? other.end : extent->end, extent->stores};
    if (other.start > extent->end || other.end < extent->start || both.end - both.start > TAG_BYTES + 1 ||
        (other.stores != extent->stores && !(extent->stores && covers(*extent, other))))
        return false;
    *extent = both;
    return true;
}

static bool has_same_registers(const struct operand *one, const struct operand *other)
{
    return one->base == other->base && one->index == other->index && one->scale == other->scale;
}

// Widens the extent by the later accesses that have the same registers, and returns their steps as bits. So
// few others may come between that they cannot have evicted its line, even if all are in its set.
static uint64_t widen(struct extent *extent, const struct step *step, int later_steps, uint64_t taken)
{
    const struct operand *first = joinable(step);
    const uint32_t registers =
        1U << first->base % 32 | 1U << first->index % 32; // NO_REGISTER is none of them
    const unsigned most_between = model_system.machine->seats[0].caches[0].ways / 2;
    uint64_t joined = 0;
    int64_t moved = 0;
    for (unsigned i = 1, between = 0; i <= smaller(later_steps, 63) && between <= most_between; i++, step++) {
        if (first->base == RSP && step_shape(step)->pushes && !step_shape(step)->disturbs_stack)
            moved -= (int64_t)sizeof(uint64_t) * step_shape(step)->pushes;
        else if (shape_operands[step->shape].changed & registers)
            break;
        const struct operand *next = joinable(step + 1);
        if (next && !(taken >> i & 1) && has_same_registers(first, next) &&
            adjoin(extent, extent_of(step + 1, next), moved))
            joined |= 1ULL << i;
        else
            between += shape_operands[step[1].shape].count;
    }
    return joined;
}

uint64_t join_accesses(struct extent *extent, const struct step *step, int later_steps, uint64_t taken)
{
    if (!later_steps || !joinable(step) || keeps_notes() || wanted_kinds & UNJOINED_KINDS)
        return 0;
    uint64_t joined = widen(extent, step, later_steps, taken);
    if (extent->stores)
        return joined;
    struct extent stored = {extent->start, extent->start, true};
    uint64_t stores = widen(&stored, step, later_steps, taken | joined);
    if (!covers(stored, *extent))
        return joined;
    *extent = stored;
    return joined | stores;
}
