// Marker regions in the measured program. Without a measurement they do nothing, and return 0.
// Functions that return int give 0 or a negative errno.
#pragma once

#include <stdbool.h>

// Optional, except to measure by the LIKWID_* variables that the program itself has just set.
void marker_init(void);

// Optional: these take the cost of a thread's or a region's first use.
void marker_thread_init(void);
int marker_register(const char *name);

// Whether the markers are known to do nothing.
bool marker_is_off(void);

int marker_start(const char *name);
int marker_stop(const char *name);

// Forgets what the calling thread has counted in a closed region.
int marker_reset(const char *name);

// Moves on to the next group.
void marker_switch(void);

// The calling thread's finished calls of a region, in the current group. `*size` is the room in `counts`,
// and then how many there are.
int marker_get(const char *name, int *size, double *counts, double *seconds, int *calls);

// Writes LIKWID's marker file, with the regions of this process.
int marker_write(const char *path);

// Writes that file if the LIKWID_* variables began the measurement. The end of the program does so too.
void marker_close(void);
