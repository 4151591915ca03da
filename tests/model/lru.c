// The packed sets against a plain list in the order of use, for every number of ways.
#include "../../runtime/exact/model/lru.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SETS = 3, STEPS = 200000 };

static bool agrees(unsigned ways)
{
    struct set sets[SETS] = {0};
    struct lru lru = {sets, SETS, ways};
    uint64_t lists[SETS][MODEL_WAYS + 1] = {0};
    srandom(ways);
    for (int step = 0; step < STEPS; step++) {
        uint64_t line = (uint64_t)random() % ((uint64_t)2 * SETS * ways) * 1001, *list = lists[line % SETS];
        unsigned place = 0;
        while (place < ways && list[place] != key_of_line(line))
            place++;
        if (random() % 8 == 0) {
            if (drop_line(&lru, line) != (place < ways))
                return false;
            memmove(list + place, list + place + 1, (ways - place) * sizeof *list);
            continue;
        }
        struct use use = use_line(&lru, line);
        if (use.missed != (place == ways) || use.evicted != (use.missed ? list[ways - 1] : 0))
            return false;
        memmove(list + 1, list, (place - use.missed) * sizeof *list);
        list[0] = *use.key;
    }
    return true;
}

int main(void)
{
    for (unsigned ways = 1; ways <= MODEL_WAYS; ways++)
        if (!agrees(ways))
            return fprintf(stderr, "a set of %u ways differs from the list\n", ways) > 0;
    return 0;
}
