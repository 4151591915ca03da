/* LIKWID's marker macros. -DLIKWID_PERFMON switches them on. */
#ifndef LIKWID_MARKER_H
#define LIKWID_MARKER_H

#if defined(LIKWID_PERFMON) || defined(LIKWID_PERFORM)
#include "likwid.h"
#define LIKWID_MARKER_INIT likwid_markerInit()
#define LIKWID_MARKER_THREADINIT likwid_markerThreadInit()
#define LIKWID_MARKER_SWITCH likwid_markerNextGroup()
#define LIKWID_MARKER_CLOSE likwid_markerClose()
#define LIKWID_MARKER_REGISTER(name) likwid_markerRegisterRegion(name)
#define LIKWID_MARKER_START(name) likwid_markerStartRegion(name)
#define LIKWID_MARKER_STOP(name) likwid_markerStopRegion(name)
#define LIKWID_MARKER_RESET(name) likwid_markerResetRegion(name)
#define LIKWID_MARKER_GET(name, size, counts, seconds, calls) \
    likwid_markerGetRegion(name, size, counts, seconds, calls)
#define LIKWID_MARKER_WRITE_FILE(path) likwid_markerWriteFile(path)
#else
#define LIKWID_MARKER_INIT
#define LIKWID_MARKER_THREADINIT
#define LIKWID_MARKER_SWITCH
#define LIKWID_MARKER_CLOSE
#define LIKWID_MARKER_REGISTER(name)
#define LIKWID_MARKER_START(name)
#define LIKWID_MARKER_STOP(name)
#define LIKWID_MARKER_RESET(name)
#define LIKWID_MARKER_GET(name, size, counts, seconds, calls)
#define LIKWID_MARKER_WRITE_FILE(path)
#endif

#endif
