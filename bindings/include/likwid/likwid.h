/* Lupe under LIKWID's names. Functions that return int give a negative errno on failure. */
#ifndef LIKWID_H
#define LIKWID_H

#include "likwid-marker.h"

#include <stdint.h>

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

/* Pinning. Both pin the calling thread, and give 1 on success and 0 on failure. */
LIKWID_API int likwid_pinThread(int cpu);
LIKWID_API int likwid_pinProcess(int cpu);
LIKWID_API int likwid_getProcessorId(void);

/* Stores the first CPUs of a list, and returns how many it stored. */
LIKWID_API int cpustr_to_cpulist(const char *list, int *cpus, int room);

/* The kernel is the one way to the counters, so these have nothing to do. */
typedef enum { ACCESSMODE_PERF = -1, ACCESSMODE_DIRECT = 0, ACCESSMODE_DAEMON = 1 } AccessMode;
enum { DEBUGLEV_ONLY_ERROR, DEBUGLEV_INFO, DEBUGLEV_DETAIL, DEBUGLEV_DEVELOP };
LIKWID_API void HPMmode(int mode);
LIKWID_API int HPMinit(void);
LIKWID_API int HPMaddThread(int cpu);
LIKWID_API void HPMfinalize(void);
LIKWID_API int numa_init(void);
LIKWID_API void numa_finalize(void);
LIKWID_API void affinity_init(void);
LIKWID_API void affinity_finalize(void);
LIKWID_API void perfmon_setVerbosity(int level);

/* Topology, in the layouts of LIKWID 5.2. What Lupe does not know is zero or empty. */
typedef struct {
    uint32_t family, model, stepping, vendor, part;
    uint64_t clock;
    int turbo;
    char *osname, *name, *short_name, *features;
    int isIntel;
    char architecture[20];
    int supportUncore, supportClientmem;
    uint64_t featureFlags;
    uint32_t perf_version, perf_num_ctr, perf_width_ctr, perf_num_fixed_ctr;
} CpuInfo, *CpuInfo_t;

typedef struct {
    uint32_t threadId, coreId, packageId, apicId, dieId, inCpuSet;
} HWThread;

typedef enum { NOCACHE, DATACACHE, INSTRUCTIONCACHE, UNIFIEDCACHE, ITLB, DTLB } CacheType;

typedef struct {
    uint32_t level;
    CacheType type;
    uint32_t associativity, sets, lineSize, size, threads, inclusive;
} CacheLevel;

typedef struct {
    uint32_t numHWThreads, activeHWThreads, numSockets, numDies, numCoresPerSocket, numThreadsPerCore;
    uint32_t numCacheLevels;
    HWThread *threadPool;
    CacheLevel *cacheLevels;
    struct treeNode *topologyTree;
} CpuTopology, *CpuTopology_t;

LIKWID_API int topology_init(void);
LIKWID_API void topology_finalize(void);
LIKWID_API CpuInfo_t get_cpuInfo(void);
LIKWID_API CpuTopology_t get_cpuTopology(void);

/* Timers, in ticks of a constant clock. Despite their names, the print functions only return a value. */
typedef union {
    uint64_t int64;
    struct {
        uint32_t lo, hi;
    } int32;
} TscCounter;

typedef struct {
    TscCounter start, stop;
} TimerData;

LIKWID_API void timer_init(void);
LIKWID_API void timer_finalize(void);
LIKWID_API uint64_t timer_getCycleClock(void);
LIKWID_API uint64_t timer_getCpuClock(void);
LIKWID_API void timer_start(TimerData *timer);
LIKWID_API void timer_stop(TimerData *timer);
LIKWID_API void timer_reset(TimerData *timer);
LIKWID_API double timer_print(const TimerData *timer);
LIKWID_API uint64_t timer_printCycles(const TimerData *timer);

/* Counting all that runs on some CPUs, or there only the process $LIKWID_PERF_PID. Groups, events and metrics
 * count from 0, a group of -1 is the active one, and `thread` is a place in the list of CPUs. A missing value
 * is NaN. "Last" is the span that the latest read or stop ended; the others cover all spans. */
LIKWID_API int perfmon_init(int count, const int *cpus);
LIKWID_API void perfmon_finalize(void);
LIKWID_API int perfmon_addEventSet(const char *group);
LIKWID_API int perfmon_setupCounters(int group);
LIKWID_API int perfmon_switchActiveGroup(int group);
LIKWID_API int perfmon_startCounters(void);
LIKWID_API int perfmon_readCounters(void);
LIKWID_API int perfmon_stopCounters(void);
LIKWID_API double perfmon_getResult(int group, int event, int thread);
LIKWID_API double perfmon_getLastResult(int group, int event, int thread);
LIKWID_API double perfmon_getMetric(int group, int metric, int thread);
LIKWID_API double perfmon_getLastMetric(int group, int metric, int thread);
LIKWID_API double perfmon_getTimeOfGroup(int group);
LIKWID_API double perfmon_getLastTimeOfGroup(int group);
LIKWID_API int perfmon_getNumberOfGroups(void);
LIKWID_API int perfmon_getNumberOfThreads(void);
LIKWID_API int perfmon_getIdOfActiveGroup(void);
LIKWID_API int perfmon_getNumberOfEvents(int group);
LIKWID_API int perfmon_getNumberOfMetrics(int group);
LIKWID_API char *perfmon_getGroupName(int group);
LIKWID_API char *perfmon_getGroupInfoShort(int group);
LIKWID_API char *perfmon_getEventName(int group, int event);
LIKWID_API char *perfmon_getCounterName(int group, int event);
LIKWID_API char *perfmon_getMetricName(int group, int metric);

#ifdef __cplusplus
}
#endif

#endif
