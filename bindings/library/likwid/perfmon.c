// LIKWID's perfmon calls, on lupe.hosted.perfmon. Their callers know no lupe_error(), so a failure is
// printed.
#include "../hosted.h"
#include "bindings/include/likwid/likwid.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

#define MODULE "perfmon"

static int integer(const char *function, const char *text, const int *numbers, size_t count)
{
    double value = hosted_number(MODULE, function, text, numbers, count);
    if (!isnan(value))
        return (int)value;
    fprintf(stderr, "lupe: perfmon_%s: %s\n", function, hosted_error());
    return -EINVAL;
}

#define PLAIN(name)                           \
    int perfmon_##name(void)                  \
    {                                         \
        return integer(#name, NULL, NULL, 0); \
    }
#define OF_GROUP(name)                               \
    int perfmon_##name(int group)                    \
    {                                                \
        return integer(#name, NULL, NUMBERS(group)); \
    }
#define VALUE(name)                                                               \
    double perfmon_##name(int group, int index, int thread)                       \
    {                                                                             \
        return hosted_number(MODULE, #name, NULL, NUMBERS(group, index, thread)); \
    }
#define TIME(name)                                                 \
    double perfmon_##name(int group)                               \
    {                                                              \
        return hosted_number(MODULE, #name, NULL, NUMBERS(group)); \
    }
#define GROUP_TEXT(name)                                         \
    char *perfmon_##name(int group)                              \
    {                                                            \
        return hosted_name(MODULE, #name, NULL, NUMBERS(group)); \
    }
#define MEMBER_TEXT(name)                                               \
    char *perfmon_##name(int group, int index)                          \
    {                                                                   \
        return hosted_name(MODULE, #name, NULL, NUMBERS(group, index)); \
    }

PLAIN(startCounters)
PLAIN(readCounters)
PLAIN(stopCounters)
PLAIN(getNumberOfGroups)
PLAIN(getNumberOfThreads)
PLAIN(getIdOfActiveGroup)
OF_GROUP(setupCounters)
OF_GROUP(switchActiveGroup)
OF_GROUP(getNumberOfEvents)
OF_GROUP(getNumberOfMetrics)
VALUE(getResult)
VALUE(getLastResult)
VALUE(getMetric)
VALUE(getLastMetric)
TIME(getTimeOfGroup)
TIME(getLastTimeOfGroup)
GROUP_TEXT(getGroupName)
GROUP_TEXT(getGroupInfoShort)
MEMBER_TEXT(getEventName)
MEMBER_TEXT(getCounterName)
MEMBER_TEXT(getMetricName)

int perfmon_init(int count, const int *cpus)
{
    return integer("init", NULL, cpus, cpus && count > 0 ? (size_t)count : 0);
}

void perfmon_finalize(void)
{
    integer("finalize", NULL, NULL, 0);
}

int perfmon_addEventSet(const char *group)
{
    return integer("addEventSet", group, NULL, 0);
}

int cpustr_to_cpulist(const char *list, int *cpus, int room)
{
    int count = hosted_integers(MODULE, "cpus", list, cpus, room);
    if (count >= 0)
        return count < room ? count : room;
    fprintf(stderr, "lupe: cpustr_to_cpulist: %s\n", hosted_error());
    return -EINVAL;
}
