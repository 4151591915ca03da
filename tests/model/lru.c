// Both kinds of cache against a plain list in the order of use, for every number of ways.
#include "../../runtime/exact/model/first_level.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SETS = 3, FIRST_SETS = 2, STEPS = 200000, LINE_SHIFT = 6 };

struct entry {
    uint64_t line; // never zero
    bool is_dirty;
};

struct step {
    uint64_t line;
    bool drops, stores;
};

// What the list says of a step.
struct outcome {
    bool missed, was_dirty;
    struct entry evicted;
};

// Some lines differ only above the bits of a print or a hint.
static struct step random_step(unsigned lines)
{
    uint64_t choice = (uint64_t)random() % lines;
    return (struct step){1 + choice / 2 * 1001 + choice % 2 * ((uint64_t)SETS << 29), random() % 8 == 0,
                         random() % 4 == 0};
}

static struct outcome follow(struct entry *list, unsigned ways, struct step step)
{
    unsigned place = 0;
    while (place < ways && list[place].line != step.line)
        place++;
    struct outcome outcome = {place == ways, list[place].is_dirty, list[ways - 1]};
    if (step.drops) {
        memmove(list + place, list + place + 1, (ways - place) * sizeof *list);
    } else {
        memmove(list + 1, list, (place - outcome.missed) * sizeof *list);
        list[0] = (struct entry){step.line, outcome.was_dirty || step.stores};
    }
    return outcome;
}

static bool outer_level_agrees(unsigned ways)
{
    struct set sets[SETS] = {0};
    struct lru lru = make_lru(sets, SETS, ways);
    struct entry lists[SETS][MODEL_WAYS + 1] = {0};
    for (int i = 0; i < STEPS; i++) {
        struct step step = random_step(2 * SETS * ways);
        struct outcome expected = follow(lists[step.line % SETS], ways, step);
        if (step.drops) {
            if (drop_line(&lru, step.line) == expected.missed)
                return false;
            continue;
        }
        struct use use = use_line(&lru, step.line, home_of(&lru, step.line));
        if (use.missed != expected.missed || (*use.state & DIRTY) != expected.was_dirty ||
            use.evicts_dirty != (use.missed && expected.evicted.is_dirty) ||
            (use.evicts_dirty && use.evicted != expected.evicted.line))
            return false;
        *use.state |= step.stores;
    }
    return true;
}

// Its clock runs fast, so that it is set back many times.
static bool first_level_agrees(unsigned ways)
{
    static struct first_level first;
    struct entry lists[FIRST_SETS][MODEL_WAYS + 1] = {0};
    empty_first_level(&first, FIRST_SETS, ways);
    for (int i = 0; i < STEPS; i++) {
        struct step step = random_step(2 * FIRST_SETS * ways);
        step.line += (step.line >> 29) * (1ULL << 32);
        struct outcome expected = follow(lists[step.line % FIRST_SETS], ways, step);
        if (step.drops) {
            if (drop_from_first_level(&first, step.line, LINE_SHIFT) == expected.missed)
                return false;
            continue;
        }
        rewind_clock(&first);
        first.now += 10000 * TICK;
        struct first_use use =
            use_first_level(&first, (struct touch){step.line, LINE_SHIFT, first.now, step.stores});
        uint64_t evicted = expected.evicted.line << LINE_SHIFT | (expected.evicted.is_dirty ? 0 : CLEAN);
        if (use.missed != expected.missed || use.was_clean == expected.was_dirty ||
            (use.missed && use.evicted != (expected.evicted.line ? evicted : NO_LINE)))
            return false;
    }
    return true;
}

int main(void)
{
    for (unsigned ways = 1; ways <= MODEL_WAYS; ways++) {
        srandom(ways);
        if (!outer_level_agrees(ways))
            return fprintf(stderr, "an outer level of %u ways differs from the list\n", ways) > 0;
        if (!first_level_agrees(ways))
            return fprintf(stderr, "a first level of %u ways differs from the list\n", ways) > 0;
    }
    return 0;
}
