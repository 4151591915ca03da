// A monitoring agent's round through LIKWID's library. Arguments: a CPU list, and groups.
#include <likwid.h>

#include <stdio.h>
#include <unistd.h>

static int collect(int group, int threads)
{
    if (perfmon_setupCounters(group) < 0 || perfmon_startCounters() < 0 || perfmon_readCounters() < 0)
        return 1;
    usleep(2000);
    if (perfmon_readCounters() < 0)
        return 1;
    printf("%s %d\n", perfmon_getGroupName(group), perfmon_getLastTimeOfGroup(group) >= 0.002);
    for (int event = 0; event < perfmon_getNumberOfEvents(group); event++) {
        printf("%s:%s", perfmon_getEventName(group, event), perfmon_getCounterName(group, event));
        for (int thread = 0; thread < threads; thread++)
            printf(" %.10g/%.10g", perfmon_getLastResult(group, event, thread),
                   perfmon_getResult(group, event, thread));
        printf("\n");
    }
    for (int metric = 0; metric < perfmon_getNumberOfMetrics(group); metric++)
        printf("%s = %g\n", perfmon_getMetricName(group, metric), perfmon_getLastMetric(-1, metric, 0));
    return perfmon_stopCounters() < 0;
}

int main(int argc, char **argv)
{
    int cpus[64];
    HPMmode(ACCESSMODE_PERF);
    if (argc < 2 || topology_init() < 0 || HPMinit() < 0)
        return 1;
    int threads = cpustr_to_cpulist(argv[1], cpus, 64);
    if (threads < 0 || HPMaddThread(cpus[0]) < 0 || perfmon_init(threads, cpus) < 0)
        return 1;
    TimerData timer;
    timer_init();
    timer_start(&timer);
    usleep(10000);
    timer_stop(&timer);
    const CpuTopology *topology = get_cpuTopology();
    printf("threads %u, sockets %u, last on %u, family %u\n", topology->numHWThreads, topology->numSockets,
           topology->threadPool[topology->numHWThreads - 1].packageId, get_cpuInfo()->family);
    printf("timer %g at %g\n", timer_print(&timer), (double)timer_getCycleClock());
    if (argc == 2) {
        int pinned = likwid_pinThread(cpus[0]);
        printf("pinned %d on %d, not %d\n", pinned, likwid_getProcessorId(), likwid_pinThread(8000));
    }
    for (int i = 2; i < argc; i++)
        if (perfmon_addEventSet(argv[i]) != i - 2)
            return 1;
    for (int i = 2; i < argc; i++)
        if (collect(i - 2, threads))
            return 1;
    perfmon_finalize();
    topology_finalize();
    return 0;
}
