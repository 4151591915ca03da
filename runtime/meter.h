// A running total of a sensor. A thread of its own looks ten times a second, so that no wrap of a counter
// goes unseen and a level is integrated, whatever the caller does meanwhile. Functions that return int give
// 0, a negative errno, or a GPU's positive code.
#pragma once

#include "gpu.h"

struct meter_request {
    const char *path; // a file that holds one number, or NULL for a GPU's reading
    void *device;
    const struct gpu_reading *reading;
    bool level;   // it shows a momentary value, which is integrated over seconds; else it counts up
    double range; // where a counter wraps, or 0 if it never does
};

struct meter;

int meter_open(struct meter **meter, const struct meter_request *request);

// A counter's total starts at its first value, and a level's at 0. `time` is in monotonic seconds.
// ERANGE says that a counter was reset.
int meter_read(struct meter *meter, double *total, double *time);

void meter_close(struct meter *meter);
