#include "tape.h"

#include "clock.h"
#include "counter.h"
#include "relay.h"

static int add_row(struct tape *tape, int64_t elapsed)
{
    double *cell = tape->rows + tape->recorded * tape->width;
    *cell++ = (double)elapsed / 1e9;
    for (size_t i = 0; i < tape->group_count; i++) {
        struct counter_group_reading reading;
        int status = counter_read_group(tape->groups[i].leader, &reading);
        if (status < 0)
            return status;
        *cell++ = (double)reading.enabled;
        *cell++ = (double)reading.running;
        for (int member = 0; member < tape->groups[i].members; member++)
            *cell++ = (double)reading.values[member];
    }
    tape->recorded++;
    return 0;
}

int tape_record(struct tape *tape)
{
    while (tape->recorded < tape->room) {
        if (tape->due >= tape->end - tape->start)
            return TAPE_OVER;
        int64_t left = tape->start + tape->due - clock_nanoseconds(CLOCK_MONOTONIC);
        if (relay_sleep(left > 0 ? left : 0, tape->watched) != RELAY_TIME)
            return TAPE_WOKEN;
        int64_t now = clock_nanoseconds(CLOCK_MONOTONIC);
        if (now >= tape->end)
            return TAPE_OVER;
        int status = add_row(tape, now - tape->start);
        if (status < 0)
            return status;
        // A reading that comes late covers the longer time, and none is made up for.
        tape->due = ((now - tape->start) / tape->step + 1) * tape->step;
    }
    return TAPE_FULL;
}

const double *tape_play(struct tape *tape)
{
    if (tape->recorded == 0)
        return NULL;
    const double *row = tape->rows + tape->played++ * tape->width;
    if (tape->played == tape->recorded)
        tape->played = tape->recorded = 0;
    return row;
}
