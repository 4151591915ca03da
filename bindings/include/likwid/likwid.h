/* Lupe under LIKWID's names. Functions that return int give a negative errno on failure. */
#ifndef LIKWID_H
#define LIKWID_H

#include "likwid-marker.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A call through the PLT would add a jump to every region. */
#if defined(__GNUC__) && __GNUC__ >= 6 && !defined(__clang__)
#define LIKWID_API __attribute__((visibility("default"), noplt))
#elif defined(__GNUC__)
#define LIKWID_API __attribute__((visibility("default")))
#else
#define LIKWID_API
#endif

/* Marker regions */
LIKWID_API void likwid_markerInit(void);
LIKWID_API void likwid_markerThreadInit(void);
LIKWID_API void likwid_markerNextGroup(void);
LIKWID_API void likwid_markerClose(void);
LIKWID_API int likwid_markerRegisterRegion(const char *name);
LIKWID_API int likwid_markerStartRegion(const char *name);
LIKWID_API int likwid_markerStopRegion(const char *name);
LIKWID_API int likwid_markerResetRegion(const char *name);
LIKWID_API void likwid_markerGetRegion(const char *name, int *size, double *counts, double *seconds,
                                       int *calls);
LIKWID_API int likwid_markerWriteFile(const char *path);

#ifdef __cplusplus
}
#endif

#endif
