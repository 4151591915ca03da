// LIKWID's calls for topology, pinning and access.
#include "../hosted.h"
#include "bindings/include/likwid/likwid.h"
#include "bindings/include/lupe.h"
#include "runtime/affinity.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

static CpuInfo info;
static CpuTopology topology;
static pthread_once_t once = PTHREAD_ONCE_INIT;

static int by_cpu(const void *a, const void *b)
{
    return (int)((const HWThread *)a)->apicId - (int)((const HWThread *)b)->apicId;
}

static void describe_cpus(const struct lupe_topology *machine)
{
    for (int i = 0; i < machine->cpu_count; i++) {
        const struct lupe_cpu *cpu = &machine->cpus[i];
        topology.threadPool[i] =
            (HWThread){cpu->thread, cpu->core, cpu->socket, cpu->id, cpu->die, cpu->allowed};
        topology.activeHWThreads += cpu->allowed;
        if ((uint32_t)cpu->thread >= topology.numThreadsPerCore)
            topology.numThreadsPerCore = cpu->thread + 1;
    }
    qsort(topology.threadPool, machine->cpu_count, sizeof(HWThread), by_cpu);
    topology.numHWThreads = machine->cpu_count;
    topology.numSockets = machine->sockets;
    topology.numDies = machine->dies;
    topology.numCoresPerSocket = machine->cores / machine->sockets;
}

// One cache of each level stands for all.
static void describe_caches(const struct lupe_topology *machine)
{
    for (const struct lupe_cache *cache = machine->caches; cache < machine->caches + machine->cache_count;
         cache++)
        if (cache == machine->caches || cache->level != cache[-1].level)
            topology.cacheLevels[topology.numCacheLevels++] = (CacheLevel){
                .level = cache->level,
                .type = cache->unified ? UNIFIEDCACHE : DATACACHE,
                .associativity = cache->ways,
                .sets = cache->sets,
                .lineSize = cache->line_size,
                .size = cache->size,
                .threads = cache->cpu_count,
                .inclusive = cache->inclusive,
            };
}

static void describe_processor(const struct lupe_topology *machine)
{
    int facts[5] = {0};
    hosted_integers("perfmon", "processor", NULL, facts, sizeof facts / sizeof *facts);
    info = (CpuInfo){
        .family = facts[0],
        .model = facts[1],
        .stepping = facts[2],
        .isIntel = facts[3],
        .perf_num_ctr = facts[4],
        .clock = timer_getCpuClock(),
        .osname = (char *)machine->name,
        .name = hosted_name("perfmon", "family_name", NULL, NULL, 0),
        .short_name = hosted_name("perfmon", "short_name", NULL, NULL, 0),
        .features = "",
    };
    struct utsname system;
    uname(&system);
    snprintf(info.architecture, sizeof info.architecture, "%.19s", system.machine);
}

static void describe(void)
{
    const struct lupe_topology *machine = lupe_topology();
    if (!machine) {
        fprintf(stderr, "lupe: topology_init: %s\n", hosted_error());
        return;
    }
    topology.threadPool = calloc(machine->cpu_count, sizeof(HWThread));
    topology.cacheLevels = calloc(machine->cache_count + 1, sizeof(CacheLevel));
    if (!topology.threadPool || !topology.cacheLevels)
        return;
    describe_cpus(machine);
    describe_caches(machine);
    describe_processor(machine);
}

int topology_init(void)
{
    pthread_once(&once, describe);
    return topology.numHWThreads ? 0 : -ENODEV;
}

CpuInfo_t get_cpuInfo(void)
{
    topology_init();
    return &info;
}

CpuTopology_t get_cpuTopology(void)
{
    topology_init();
    return &topology;
}

int likwid_pinThread(int cpu)
{
    struct affinity mask;
    return affinity_of_list(&mask, &cpu, 1) == 0 && affinity_set(0, &mask) == 0;
}

int likwid_pinProcess(int cpu)
{
    return likwid_pinThread(cpu);
}

int likwid_getProcessorId(void)
{
    return sched_getcpu();
}

int HPMaddThread(int cpu)
{
    return cpu < 0 ? -ERANGE : 0;
}

// LIKWID sets up and frees here what Lupe either has no need of, or keeps for the life of the process.
static int succeed(void)
{
    return 0;
}

static void pass(void)
{
}

static void pass_number(int number)
{
    (void)number;
}

int HPMinit(void) __attribute__((alias("succeed")));
int numa_init(void) __attribute__((alias("succeed")));
void HPMmode(int mode) __attribute__((alias("pass_number")));
void perfmon_setVerbosity(int level) __attribute__((alias("pass_number")));
void HPMfinalize(void) __attribute__((alias("pass")));
void numa_finalize(void) __attribute__((alias("pass")));
void affinity_init(void) __attribute__((alias("pass")));
void affinity_finalize(void) __attribute__((alias("pass")));
void topology_finalize(void) __attribute__((alias("pass")));
void timer_finalize(void) __attribute__((alias("pass")));
