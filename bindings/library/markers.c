// The markers for C and Fortran, under Lupe's names and LIKWID's.
#include "bindings/include/likwid/likwid.h"
#include "bindings/include/lupe-marker.h"
#include "runtime/marker/board.h"
#include "runtime/marker/marker.h"
#include "runtime/marker/ticks.h"

#include <limits.h>

#define ALIAS(name, target) \
    extern __typeof__(target)(name) __attribute__((alias(#target), visibility("default")))

UNCOUNTED int lupe_region_start(const char *name)
{
    return marker_start(name);
}

UNCOUNTED int lupe_region_stop(const char *name)
{
    return marker_stop(name);
}

UNCOUNTED int lupe_region_register(const char *name)
{
    return marker_register(name);
}

UNCOUNTED int lupe_region_reset(const char *name)
{
    return marker_reset(name);
}

UNCOUNTED void lupe_region_switch(void)
{
    marker_switch();
}

UNCOUNTED int lupe_region_get(const char *name, int *size, double *counts, double *seconds, int *calls)
{
    return marker_get(name, size, counts, seconds, calls);
}

UNCOUNTED void likwid_markerInit(void)
{
    marker_init();
}

UNCOUNTED void likwid_markerThreadInit(void)
{
    marker_thread_init();
}

UNCOUNTED void likwid_markerClose(void)
{
    marker_close();
}

UNCOUNTED void likwid_markerGetRegion(const char *name, int *size, double *counts, double *seconds,
                                      int *calls)
{
    marker_get(name, size, counts, seconds, calls);
}

UNCOUNTED int likwid_markerWriteFile(const char *path)
{
    return marker_write(path);
}

ALIAS(likwid_markerStartRegion, lupe_region_start);
ALIAS(likwid_markerStopRegion, lupe_region_stop);
ALIAS(likwid_markerRegisterRegion, lupe_region_register);
ALIAS(likwid_markerResetRegion, lupe_region_reset);
ALIAS(likwid_markerNextGroup, lupe_region_switch);

ALIAS(likwid_markerinit_, likwid_markerInit);
ALIAS(likwid_markerthreadinit_, likwid_markerThreadInit);
ALIAS(likwid_markernextgroup_, lupe_region_switch);
ALIAS(likwid_markerclose_, likwid_markerClose);

// Fortran fills a string up with blanks, and passes its length last: as an int or wider, by compiler. One
// that does not fit stays too long for a name or a path. The copy is volatile, or it would become a call of
// libc.
INLINED const char *terminated(volatile char *copy, int room, const char *text, int length)
{
    while (length > 0 && text[length - 1] == ' ')
        length--;
    length = length < room - 1 ? length : room - 1;
    for (int i = 0; i < length; i++)
        copy[i] = text[i];
    copy[length < 0 ? 0 : length] = '\0';
    return (const char *)copy;
}

#define FORTRAN_MARKER(symbol, function, longest)                  \
    LUPE_API UNCOUNTED void symbol(const char *text, int length)   \
    {                                                              \
        char copy[(longest) + 2];                                  \
        if (!marker_is_off())                                      \
            function(terminated(copy, sizeof copy, text, length)); \
    }

FORTRAN_MARKER(likwid_markerstartregion_, marker_start, BOARD_MAX_NAME)
FORTRAN_MARKER(likwid_markerstopregion_, marker_stop, BOARD_MAX_NAME)
FORTRAN_MARKER(likwid_markerregisterregion_, marker_register, BOARD_MAX_NAME)
FORTRAN_MARKER(likwid_markerresetregion_, marker_reset, BOARD_MAX_NAME)
FORTRAN_MARKER(likwid_markerwritefile_, marker_write, PATH_MAX)

LUPE_API UNCOUNTED void likwid_markergetregion_(const char *text, int *size, double *counts, double *seconds,
                                                int *calls, int length)
{
    char copy[BOARD_MAX_NAME + 2];
    marker_get(terminated(copy, sizeof copy, text, length), size, counts, seconds, calls);
}
