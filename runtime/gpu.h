// NVIDIA GPUs through NVML. Functions that return int give 0, or one of NVML's positive codes.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { GPU_TEXT_SIZE = 96, GPU_MASK_WORDS = 256 };

struct gpu_identity {
    char name[GPU_TEXT_SIZE], uuid[GPU_TEXT_SIZE], address[GPU_TEXT_SIZE]; // empty if unknown
    int major, minor;                                                      // the compute capability, or 0
    unsigned long near_cpus[GPU_MASK_WORDS];
    bool has_activity; // it has the counters of gpu_activity
};

// One number that a GPU reports, in joules, watts, hertz, bytes, bits, percent or degrees Celsius.
struct gpu_reading;

// Loads and starts the library once. It stays until the process ends.
int gpu_start(unsigned *count);
const char *gpu_problem(int status);

int gpu_open(unsigned index, void **device);
void gpu_identify(void *device, struct gpu_identity *identity);

const struct gpu_reading *gpu_find_reading(const char *name);
int gpu_read(void *device, const struct gpu_reading *reading, double *value);

// A snapshot of the activity counters, and a metric's mean between two that lie over 100 ms apart.
int gpu_snapshot(void *device, void **snapshot);
void gpu_free_snapshot(void *snapshot);
int gpu_activity(void *first, void *second, unsigned metric, double *value);
