// The parts of the ledger's logic that the translator and its host share.
#include "ledger.h"

_Static_assert(sizeof(struct ledger) <= LEDGER_HEADER_BYTES, "the header must fit before the log");
_Static_assert(sizeof(struct bank) == BANK_HEADER_BYTES, "translated code knows where the counters are");
_Static_assert(KIND_COUNT <= 56, "a row keeps its kinds above its state");

bool ledger_choose_sizes(uint64_t address_limit, uint64_t file_limit, struct ledger_sizes *sizes)
{
    const uint64_t plenty = 1ULL << 38, fewest_slots = 4;
    bool tight = address_limit < plenty || file_limit < plenty;
    sizes->slot_bytes = tight ? 4 << 20 : 64 << 20;
    sizes->log_bytes = 4 * sizes->slot_bytes;
    if (file_limit < ledger_slot_offset(sizes, fewest_slots))
        return false;
    uint64_t room = (file_limit - ledger_slot_offset(sizes, 0)) / sizes->slot_bytes;
    sizes->slot_count = room < LEDGER_SLOTS ? room : LEDGER_SLOTS;
    return true;
}

bool ledger_add_counters(const struct book_view *book, const uint64_t *counters, uint64_t *totals)
{
    for (uint32_t i = 0; i < book->counter_count; i++) {
        uint64_t ticks = counters[i];
        if (!ticks)
            continue;
        uint32_t end = book->first_term[i + 1];
        if (end > book->term_count)
            return false;
        for (uint32_t at = book->first_term[i]; at < end; at++) {
            book_term term = book->terms[at];
            if ((term & 0xff) >= KIND_COUNT)
                return false;
            totals[term & 0xff] += ticks * (uint64_t)(int64_t)(term >> 8);
        }
    }
    return true;
}

size_t ledger_row_bytes(kind_set kinds)
{
    return sizeof(struct row) + (size_t)__builtin_popcountll(kinds) * sizeof(uint64_t);
}
