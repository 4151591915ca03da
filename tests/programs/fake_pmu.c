// Preloaded, this gives the kernel a PMU. A generic hardware event runs on a real task clock and counts
// config + 1 in each nanosecond, for the share of the time in $FAKE_PMU_SHARE. The PMU that config names in
// its upper half counts only if it is $FAKE_PMU_BUSY. Each open is logged to $FAKE_PMU_LOG.
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DESCRIPTORS = 1024 };

static struct {
    uint64_t rate; // 0 for a descriptor that is not ours
    double share;
} events[DESCRIPTORS];

static double setting(const char *name, double absent)
{
    const char *value = getenv(name);
    return value ? strtod(value, NULL) : absent;
}

static void log_open(const struct perf_event_attr *attr, int cpu)
{
    const char *path = getenv("FAKE_PMU_LOG");
    FILE *log = path ? fopen(path, "ae") : NULL;
    if (!log)
        return;
    fprintf(log, "config=%llx cpu=%d user_only=%d\n", attr->config, cpu, attr->exclude_kernel);
    fclose(log);
}

long syscall(long number, ...)
{
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    va_list list;
    va_start(list, number);
    long a = va_arg(list, long), b = va_arg(list, long), c = va_arg(list, long);
    long d = va_arg(list, long), e = va_arg(list, long), f = va_arg(list, long);
    va_end(list);
    const struct perf_event_attr *asked = (void *)a;
    if (number != SYS_perf_event_open || asked->type != PERF_TYPE_HARDWARE)
        return real(number, a, b, c, d, e, f);
    log_open(asked, (int)c);
    struct perf_event_attr attr = *asked;
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = PERF_COUNT_SW_TASK_CLOCK;
    long fd = real(number, &attr, b, c, d, e);
    if (fd >= 0 && fd < DESCRIPTORS) {
        double pmu = (double)(asked->config >> 32);
        events[fd].rate = (uint32_t)asked->config + 1;
        events[fd].share = pmu == setting("FAKE_PMU_BUSY", pmu) ? setting("FAKE_PMU_SHARE", 1) : 0;
    }
    return fd;
}

ssize_t read(int fd, void *buffer, size_t size)
{
    ssize_t (*real)(int, void *, size_t) = dlsym(RTLD_NEXT, "read");
    ssize_t got = real(fd, buffer, size);
    if (got > 0 && fd < DESCRIPTORS && events[fd].rate) {
        uint64_t *words = buffer; // value, enabled, running
        words[2] = (uint64_t)((double)words[2] * events[fd].share);
        words[0] = words[2] * events[fd].rate;
    }
    return got;
}

int close(int fd)
{
    int (*real)(int) = dlsym(RTLD_NEXT, "close");
    if (fd >= 0 && fd < DESCRIPTORS)
        events[fd].rate = 0;
    return real(fd);
}
