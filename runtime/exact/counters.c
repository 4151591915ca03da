#include "counters.h"

#include "accounts.h"
#include "map.h"
#include "notes.h"

static struct map take_backs, samples, modelled;

// Zero between uses.
static int32_t amounts[KIND_COUNT];

static kind_set add_terms(const struct term *terms, int count, int sign)
{
    kind_set touched = 0;
    for (int i = 0; i < count; i++) {
        amounts[terms[i].kind] += sign * terms[i].amount;
        touched |= (kind_set)1 << terms[i].kind;
    }
    return touched;
}

// Counts the site, and returns the next one that has work ahead of it.
static uint32_t add_site(uint32_t site, int sign, kind_set *touched)
{
    const struct work *work = shape_at(site)->work;
    if (sites[site].is_uncounted)
        return sites[site].flows_to;
    *touched |= add_terms(work->terms, work->term_count, sign);
    if (sites[site].spins)
        *touched |= add_terms(&(struct term){KIND_spin_instructions, 1}, 1, sign);
    return sites[site].flows_to;
}

static uint32_t write_counter(kind_set touched, bool even_if_empty)
{
    uint32_t counter = book->counter_count, used = book->first_term[counter];
    if (counter == ledger_max_counters(&sizes) || used + KIND_COUNT > ledger_max_terms(&sizes))
        refuse("the translator ran out of counters");
    for (; touched; touched &= touched - 1) {
        int kind = __builtin_ctzll(touched);
        if (amounts[kind])
            book_terms[used++] = amounts[kind] * 256 + kind;
        amounts[kind] = 0;
    }
    if (used == book->first_term[counter] && !even_if_empty)
        return NO_COUNTER;
    book->first_term[counter + 1] = used;
    __atomic_store_n((uint32_t *)&book->counter_count, counter + 1, __ATOMIC_RELEASE);
    return counter;
}

uint32_t counter_between(uint32_t reached, uint32_t left, uint32_t branch, bool even_if_empty)
{
    kind_set touched = 0;
    // Where the two chains meet, the rest cancels.
    for (uint32_t plus = reached, minus = left; plus != minus && (sites[plus].depth || sites[minus].depth);)
        if (sites[plus].depth >= sites[minus].depth)
            plus = add_site(plus, 1, &touched);
        else
            minus = add_site(minus, -1, &touched);
    uint32_t counter =
        write_counter(touched, even_if_empty || (keeps_notes() && (reached != left || branch)));
    if (keeps_notes() && counter != NO_COUNTER)
        note_counter(counter, COUNTS_PASSES, reached, left, branch);
    return counter;
}

uint32_t counter_for_units(uint32_t site)
{
    const struct work *work = shape_at(site)->work;
    uint32_t counter = write_counter(add_terms(work->unit_terms, work->unit_term_count, 1), true);
    if (keeps_notes())
        note_counter(counter, COUNTS_UNITS, site, NO_SITE, NO_SITE);
    return counter;
}

uint32_t counter_to_take_back(uint32_t site)
{
    uint32_t stored = map_get(&take_backs, site);
    if (stored)
        return stored - 1;
    uint32_t counter = counter_between(NO_SITE, site, NO_SITE, false);
    map_put(&take_backs, site, counter + 1);
    return counter;
}

uint32_t counter_for_samples(uint32_t site)
{
    uint32_t stored = map_get(&samples, site);
    if (stored)
        return stored - 1;
    uint32_t counter = write_counter(0, true);
    note_counter(counter, COUNTS_SAMPLES, site, NO_SITE, NO_SITE);
    map_put(&samples, site, counter + 1);
    return counter;
}

uint32_t counter_for_model(uint32_t site, unsigned kind)
{
    uint64_t key = (uint64_t)site * NOTED_KIND_END + kind;
    uint32_t stored = map_get(&modelled, key);
    if (stored)
        return stored - 1;
    uint32_t counter = write_counter(kind < KIND_COUNT ? add_terms(&(struct term){kind, 1}, 1, 1) : 0, true);
    note_counter(counter, COUNTS_MODELLED, site, NO_SITE, kind);
    map_put(&modelled, key, counter + 1);
    return counter;
}

struct terms running_terms(uint32_t counter)
{
    if (!keeps_running_totals || counter == NO_COUNTER)
        return (struct terms){NULL, 0};
    return (struct terms){book_terms + book->first_term[counter],
                          book->first_term[counter + 1] - book->first_term[counter]};
}

bool counters_full(void)
{
    return book->counter_count > ledger_max_counters(&sizes) / 8 * 7 ||
           book->first_term[book->counter_count] > ledger_max_terms(&sizes) / 8 * 7 || notes_full();
}

void counters_clear(void)
{
    map_clear(&take_backs);
    map_clear(&samples);
    map_clear(&modelled);
}
