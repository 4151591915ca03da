// The machine, from its files.
#include "kernel.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PMUS = 64, MAX_LINES = 4096, LINE = 4096 };

struct task tasks[MAX_LINES];
int task_count, paranoid, watchdog, cpu_count;
bool intel, mute;

static struct pmu pmus[MAX_PMUS] = {{.name = "software", .type = PERF_TYPE_SOFTWARE}};
static int pmu_count = 1, rate_count;
static struct rate {
    char pmu[64];
    uint64_t config;
    double per_millisecond;
} rates[MAX_LINES];

void machine_path(char *path, size_t size, const char *name)
{
    snprintf(path, size, "%s%s", getenv("LUPE_SYSROOT"), name);
}

static FILE *open_file(const char *name)
{
    char path[PATH_MAX];
    machine_path(path, sizeof path, name);
    return fopen(path, "re");
}

static bool read_line(const char *name, char line[LINE])
{
    FILE *file = open_file(name);
    bool found = file && fgets(line, LINE, file);
    if (file)
        fclose(file);
    return found;
}

static int read_number(const char *name)
{
    char line[LINE];
    return read_line(name, line) ? (int)strtol(line, NULL, 10) : 0;
}

// Returns how many CPUs the list names.
static int read_cpus(const char *name, bool cpus[MAX_CPUS])
{
    char line[LINE];
    int count = 0;
    for (char *at = read_line(name, line) ? line : NULL; at && *at >= '0'; at += *at == ',') {
        long first = strtol(at, &at, 10), last = *at == '-' ? strtol(at + 1, &at, 10) : first;
        for (long cpu = first; cpu <= last && cpu < MAX_CPUS; cpu++, count++)
            cpus[cpu] = true;
    }
    return count;
}

static void load_pmu(const char *name)
{
    struct pmu *pmu = &pmus[pmu_count++];
    char path[PATH_MAX];
    snprintf(pmu->name, sizeof pmu->name, "%.63s", name);
    snprintf(path, sizeof path, "/sys/bus/event_source/devices/%s/type", name);
    pmu->type = (uint32_t)read_number(path);
    snprintf(path, sizeof path, "/sys/bus/event_source/devices/%s/cpus", name);
    pmu->listed = read_cpus(path, pmu->cpus) > 0;
    snprintf(path, sizeof path, "/sys/bus/event_source/devices/%s/cpumask", name);
    pmu->shared = read_cpus(path, pmu->cpus) > 0;
    pmu->core = strncmp(name, "cpu", 3) == 0;
    pmu->counters = 4;
}

static void load_workload(void)
{
    FILE *file = open_file("/workload");
    for (char kind[16], first[64], second[32], third[32];
         file && fscanf(file, "%15s %63s %31s", kind, first, second) == 3;) {
        for (int i = 0; i < pmu_count && strcmp(kind, "counters") == 0; i++)
            if (strcmp(pmus[i].name, first) == 0)
                pmus[i].counters = (int)strtol(second, NULL, 10);
        if (strcmp(kind, "counters") == 0 || fscanf(file, "%31s", third) != 1)
            continue;
        if (strcmp(kind, "task") == 0) {
            tasks[task_count++] = (struct task){(int)strtol(first, NULL, 10), (int)strtol(second, NULL, 10),
                                                strtod(third, NULL)};
            continue;
        }
        rates[rate_count] = (struct rate){"", strtoull(second, NULL, 0), strtod(third, NULL)};
        memcpy(rates[rate_count++].pmu, first, sizeof first);
    }
    if (file)
        fclose(file);
}

void load_machine(void)
{
    static bool online[MAX_CPUS];
    char text[LINE];
    if (cpu_count)
        return;
    cpu_count = read_cpus("/sys/devices/system/cpu/online", online);
    paranoid = read_number("/proc/sys/kernel/perf_event_paranoid");
    watchdog = read_number("/proc/sys/kernel/nmi_watchdog");
    mute = read_line("/mute", text);
    intel = read_line("/proc/cpuinfo", text) && strstr(text, "GenuineIntel");
    machine_path(text, sizeof text, "/sys/bus/event_source/devices");
    DIR *folder = opendir(text);
    for (const struct dirent *entry; folder && (entry = readdir(folder)) && pmu_count < MAX_PMUS;)
        if (entry->d_name[0] != '.')
            load_pmu(entry->d_name);
    if (folder)
        closedir(folder);
    load_workload();
}

const struct pmu *find_pmu(const struct perf_event_attr *attr)
{
    uint32_t type = attr->type;
    if (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE)
        type = attr->config >> 32 ? attr->config >> 32 : PERF_TYPE_RAW;
    for (int i = 0; i < pmu_count; i++)
        if (pmus[i].type == type)
            return &pmus[i];
    return NULL;
}

// A rate's PMU stands for all whose names start with it.
double rate_of(const struct event *event)
{
    if (event->attr.type == PERF_TYPE_SOFTWARE && event->config == PERF_COUNT_SW_TASK_CLOCK)
        return 1e6;
    for (int i = 0; i < rate_count; i++)
        if (rates[i].config == event->config &&
            strncmp(rates[i].pmu, event->pmu->name, strlen(rates[i].pmu)) == 0)
            return rates[i].per_millisecond;
    return 0;
}
