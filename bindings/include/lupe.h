/* Lupe for programs that measure themselves: topology, CPU lists, pinning, and counters with a group's
 * metrics. Any thread may call any function. A failure is a null pointer, -1 or NaN, and lupe_error() then
 * says why. */
#ifndef LUPE_H
#define LUPE_H

#include "lupe-marker.h"

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Why the calling thread's latest call failed, or why the value that it asked for is missing. The thread's
 * next failure replaces the text. */
LUPE_API const char *lupe_error(void);

/* Cores, dies and sockets count through the machine, from 0. What is unknown is -1. */
struct lupe_cpu {
    int id, thread, core, die, socket, numa;
    int allowed; /* whether this process may run on it */
};

/* One data or unified cache. What is unknown is 0. */
struct lupe_cache {
    int level, unified, inclusive, line_size, ways, sets;
    int first_cpu, cpu_count;
    int64_t size;
};

struct lupe_topology {
    const char *name;
    int cpu_count, cache_count, cores, dies, sockets, numa_nodes;
    const struct lupe_cpu *cpus;     /* those of one core are neighbours */
    const struct lupe_cache *caches; /* from level 1 up */
};

/* It is read once, and belongs to the library. */
LUPE_API const struct lupe_topology *lupe_topology(void);

/* Stores the first CPUs of a list such as "S0:0-3", and returns how many it has. */
LUPE_API int lupe_cpus(const char *list, int *cpus, int room);

/* Confines the calling thread to a list. */
LUPE_API int lupe_pin(const char *list);

typedef struct lupe_counters lupe_counters;

/* Opens stopped counters for what `lupe perfctr -g` takes: a group's name or file, or quantities and events.
 * With no list they count all threads of this process; with one, all that runs on those CPUs, with a column
 * for each. */
LUPE_API lupe_counters *lupe_open(const char *group, const char *list);
LUPE_API void lupe_close(lupe_counters *counters);

/* Values cover all spans from a start to a stop, as of the latest stop or read. */
LUPE_API int lupe_start(lupe_counters *counters);
LUPE_API int lupe_read(lupe_counters *counters);
LUPE_API int lupe_stop(lupe_counters *counters);

/* A count by its quantity, a metric by its label, or "time". A column is a place in the list of CPUs. */
enum { LUPE_TOTAL = -1 };
LUPE_API double lupe_value(lupe_counters *counters, const char *name, int column);

/* How such a value is less than it seems, such as "scaled up from 50% of the time"; else an empty text. */
LUPE_API const char *lupe_quality(lupe_counters *counters, const char *name, int column);

/* The group's own counts and its metrics, from index 0 until a null pointer. */
LUPE_API const char *lupe_count_name(lupe_counters *counters, int index);
LUPE_API const char *lupe_metric_name(lupe_counters *counters, int index);

/* The report in the format "txt", "csv", "json" or "html". The caller frees it. */
LUPE_API char *lupe_report(lupe_counters *counters, const char *format);

#ifdef __cplusplus
}
#endif

#endif
