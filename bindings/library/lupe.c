// lupe.h, on lupe.hosted.library. A handle is the number of its counters there.
#include "bindings/include/lupe.h"
#include "hosted.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#define MODULE "library"

static int id_of(const lupe_counters *counters)
{
    return (int)(intptr_t)counters;
}

static int status_of(const char *function, const char *text, int id)
{
    return isnan(hosted_number(MODULE, function, text, NUMBERS(id))) ? -1 : 0;
}

// The list has six counts, and then the fields of each CPU and of each cache.
static struct lupe_topology *unpack_topology(const double *next)
{
    size_t cpu_count = (size_t)next[0], cache_count = (size_t)next[1];
    struct lupe_topology *machine = malloc(sizeof *machine + cache_count * sizeof(struct lupe_cache) +
                                           cpu_count * sizeof(struct lupe_cpu));
    if (!machine)
        return NULL;
    struct lupe_cache *caches = (struct lupe_cache *)(machine + 1);
    struct lupe_cpu *cpus = (struct lupe_cpu *)(caches + cache_count);
    *machine =
        (struct lupe_topology){NULL, next[0], next[1], next[2], next[3], next[4], next[5], cpus, caches};
    next += 6;
    for (size_t i = 0; i < cpu_count; i++, next += 7)
        cpus[i] = (struct lupe_cpu){next[0], next[1], next[2], next[3], next[4], next[5], next[6]};
    for (size_t i = 0; i < cache_count; i++, next += 9)
        caches[i] = (struct lupe_cache){next[0], next[1], next[2], next[3], next[4],
                                        next[5], next[6], next[7], next[8]};
    return machine;
}

const struct lupe_topology *lupe_topology(void)
{
    static struct lupe_topology *_Atomic known;
    struct host_call call = {MODULE, "topology", .value = NAN};
    if (known || !hosted_call(&call))
        return known;
    struct lupe_topology *machine = unpack_topology(call.list), *none = NULL;
    free(call.list);
    if (machine)
        machine->name = call.answer;
    if (!machine || !atomic_compare_exchange_strong(&known, &none, machine)) {
        free(call.answer);
        free(machine);
    }
    return known;
}

int lupe_cpus(const char *list, int *cpus, int room)
{
    return hosted_integers(MODULE, "cpus", list, cpus, room);
}

int lupe_pin(const char *list)
{
    return status_of("pin", list, 0);
}

lupe_counters *lupe_open(const char *group, const char *list)
{
    int count = list ? lupe_cpus(list, NULL, 0) : 0;
    int *cpus = count < 0 ? NULL : calloc((size_t)count + 1, sizeof *cpus);
    bool listed = cpus && (!list || lupe_cpus(list, cpus, count) == count);
    double id = listed ? hosted_number(MODULE, "open", group, cpus, (size_t)count) : NAN;
    free(cpus);
    return isnan(id) ? NULL : (lupe_counters *)(intptr_t)id;
}

void lupe_close(lupe_counters *counters)
{
    if (counters)
        status_of("close", NULL, id_of(counters));
}

int lupe_start(lupe_counters *counters)
{
    return status_of("start", NULL, id_of(counters));
}

int lupe_read(lupe_counters *counters)
{
    return status_of("read", NULL, id_of(counters));
}

int lupe_stop(lupe_counters *counters)
{
    return status_of("stop", NULL, id_of(counters));
}

double lupe_value(lupe_counters *counters, const char *name, int column)
{
    return hosted_number(MODULE, "value", name, NUMBERS(id_of(counters), column));
}

const char *lupe_quality(lupe_counters *counters, const char *name, int column)
{
    return hosted_name(MODULE, "quality", name, NUMBERS(id_of(counters), column));
}

const char *lupe_count_name(lupe_counters *counters, int index)
{
    return hosted_name(MODULE, "count_name", NULL, NUMBERS(id_of(counters), index));
}

const char *lupe_metric_name(lupe_counters *counters, int index)
{
    return hosted_name(MODULE, "metric_name", NULL, NUMBERS(id_of(counters), index));
}

char *lupe_report(lupe_counters *counters, const char *format)
{
    struct host_call call = {MODULE, "report", format, NUMBERS(id_of(counters)), .value = NAN};
    hosted_call(&call);
    return call.answer;
}
