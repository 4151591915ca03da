/* Marker regions, which `lupe perfctr -m` counts. Without it they do nothing.
 * Functions that return int give 0 or a negative errno. All act on the calling thread. */
#ifndef LUPE_MARKER_H
#define LUPE_MARKER_H

#ifdef __cplusplus
extern "C" {
#endif

/* A call through the PLT would add a jump to every region. */
#if defined(__GNUC__) && __GNUC__ >= 6 && !defined(__clang__)
#define LUPE_API __attribute__((visibility("default"), noplt))
#elif defined(__GNUC__)
#define LUPE_API __attribute__((visibility("default")))
#else
#define LUPE_API
#endif

LUPE_API int lupe_region_start(const char *name);
LUPE_API int lupe_region_stop(const char *name);

/* Takes the cost of a region's first use now. */
LUPE_API int lupe_region_register(const char *name);

/* Forgets what a closed region has counted. */
LUPE_API int lupe_region_reset(const char *name);

/* Moves on to the next group of the measurement. */
LUPE_API void lupe_region_switch(void);

/* The finished calls of a region. *size is the room in counts, and then how many of the group's counts were
 * stored, in the group's order. A missing count is NaN. Any pointer but name may be null. */
LUPE_API int lupe_region_get(const char *name, int *size, double *counts, double *seconds, int *calls);

#ifdef __cplusplus
}
#endif

#endif
