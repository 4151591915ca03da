// Reads perf groups on a grid of time, and keeps the readings until they are asked for.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct tape_group {
    int leader, members;
};

struct tape {
    const struct tape_group *groups;
    size_t group_count;
    int64_t start, step, end; // monotonic nanoseconds; no reading is due from `end` on
    int watched;              // a descriptor that ends the wait when it is readable, or -1
    // A row is the seconds since the start, and then each group's enabled time, running time and values.
    double *rows;
    size_t width, room;
    size_t recorded, played;
    int64_t due; // since the start
};

enum tape_stop { TAPE_FULL, TAPE_WOKEN, TAPE_OVER };

// Adds rows until there is no room, a signal or `watched` wakes it, or no more are due. Returns a tape_stop,
// or a negative errno. The relay must have the signals.
int tape_record(struct tape *tape);

// The oldest row that has not been played, or NULL. It lasts until the next recording.
const double *tape_play(struct tape *tape);
