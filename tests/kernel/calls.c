// The system calls. An event's descriptor is a real one, of /dev/null, so that the real limits hold.
#include "kernel.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

enum { LOCKABLE_PER_CPU = 516 * 1024 };

static int fail(int error)
{
    errno = error;
    return -1;
}

static struct event *event_of(int descriptor)
{
    return descriptor >= 0 && descriptor < MAX_DESCRIPTORS ? events[descriptor] : NULL;
}

static void log_event(const struct event *event, unsigned long flags, int error)
{
    static FILE *log;
    char path[PATH_MAX];
    machine_path(path, sizeof path, "/opened");
    log = log ? log : fopen(path, "ae");
    const struct perf_event_attr *attr = &event->attr, *leader = &event->leader->attr;
    fprintf(log,
            "pmu=%s config=%llx config1=%llx pid=%d cpu=%d leader=%llx member=%d inherit=%d on_exec=%d "
            "exclude_kernel=%d exclude_user=%d cloexec=%d errno=%d\n",
            event->pmu ? event->pmu->name : "none", attr->config, attr->config1, event->pid, event->cpu,
            leader->config, event != event->leader, attr->inherit, leader->enable_on_exec,
            attr->exclude_kernel, attr->exclude_user, flags == PERF_FLAG_FD_CLOEXEC, error);
    fflush(log);
}

static int open_event(const struct perf_event_attr *attr, int pid, int cpu, int group, unsigned long flags)
{
    load_machine();
    struct event *event = calloc(1, sizeof *event);
    *event =
        (struct event){.attr = *attr, .pmu = find_pmu(attr), .config = attr->config, .pid = pid, .cpu = cpu};
    if (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE)
        event->config &= UINT32_MAX;
    event->leader = event_of(group) ? events[group] : event;
    event->enabled = !attr->disabled || (attr->enable_on_exec && pid > 0);
    int error = group != -1 && !event_of(group) ? EBADF : check_event(event);
    log_event(event, flags, error);
    int descriptor = error ? fail(error) : open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        free(event);
        return -1;
    }
    event->leader->members[event->leader->member_count++] = events[descriptor] = event;
    return descriptor;
}

long syscall(long number, ...)
{
    long word[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        word[i] = va_arg(list, long);
    va_end(list);
    if (number != SYS_perf_event_open)
        return REAL(syscall)(number, word[0], word[1], word[2], word[3], word[4], word[5]);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how a system call takes a pointer
    return open_event((const void *)word[0], (int)word[1], (int)word[2], (int)word[3], (unsigned)word[4]);
}

ssize_t read(int descriptor, void *into, size_t size)
{
    struct event *event = event_of(descriptor);
    if (!event)
        return REAL(read)(descriptor, into, size);
    uint64_t words[3 + MAX_MEMBERS];
    size_t count = 3;
    if (event->attr.read_format & PERF_FORMAT_GROUP) {
        event = event->leader;
        for (int i = 0; i < event->member_count; i++) {
            run_workload(event->members[i]);
            words[count++] = (uint64_t)event->members[i]->value;
        }
        words[0] = (uint64_t)event->member_count;
    } else {
        run_workload(event);
        words[0] = (uint64_t)event->value;
    }
    words[1] = (uint64_t)event->time_enabled;
    words[2] = (uint64_t)event->time_running;
    if (count * sizeof *words > size)
        return fail(ENOSPC);
    memcpy(into, words, count * sizeof *words);
    return (ssize_t)(count * sizeof *words);
}

int ioctl(int descriptor, unsigned long request, ...)
{
    va_list list;
    va_start(list, request);
    void *argument = va_arg(list, void *);
    va_end(list);
    struct event *event = event_of(descriptor);
    if (!event)
        return REAL(ioctl)(descriptor, request, argument);
    if (request != PERF_EVENT_IOC_ENABLE && request != PERF_EVENT_IOC_DISABLE)
        return fail(ENOTTY);
    event->enabled = request == PERF_EVENT_IOC_ENABLE;
    return 0;
}

void *mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t offset)
{
    static size_t locked;
    const struct event *event = event_of(descriptor);
    if (!event)
        return REAL(mmap)(address, size, protection, flags, descriptor, offset);
    size_t page_size = (size_t)getpagesize(), pages = size / page_size - 1;
    bool invalid = (event->attr.inherit && event->cpu == -1) || (pages & (pages - 1));
    if (invalid || (locked += event->pid ? size : 0) > (size_t)cpu_count * LOCKABLE_PER_CPU) {
        errno = invalid ? EINVAL : EPERM;
        return MAP_FAILED;
    }
    struct perf_event_mmap_page *page =
        REAL(mmap)(NULL, size, protection | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    page->data_offset = page_size;
    page->data_size = size - page_size;
    write_thread_records(event, page);
    return page;
}

// The members of a group whose leader is closed carry on by themselves.
int close(int descriptor)
{
    struct event *event = event_of(descriptor);
    if (!event)
        return REAL(close)(descriptor);
    struct event *leader = event->leader;
    int kept = 0;
    for (int i = 0; i < leader->member_count; i++) {
        struct event *member = leader->members[i];
        if (member != event && leader == event)
            member->leader = member->members[member->member_count++] = member;
        else if (member != event)
            leader->members[kept++] = member;
    }
    leader->member_count = kept;
    events[descriptor] = NULL;
    free(event);
    return REAL(close)(descriptor);
}
