// What Linux refuses.
#include "kernel.h"

#include <errno.h>
#include <string.h>

enum { INSTRUCTIONS = 0xC0, CYCLES = 0x3C, REF_CYCLES = 0x300, SLOTS = 0x400, ANY_THREAD = 1 << 21 };
enum { FIRST_METRIC = 0x8000, LAST_METRIC = 0x8700, AMD_FLOPS = 0x03 };

static bool is_raw_core(const struct event *event)
{
    return event->pmu->core && event->attr.type == event->pmu->type;
}

static bool is_metric(const struct event *event)
{
    uint64_t code = event->config & 0xFFFF;
    return intel && is_raw_core(event) && code % 256 == 0 && code >= FIRST_METRIC && code <= LAST_METRIC;
}

// Which of Intel's fixed counters can count it, or -1.
static int fixed_counter(const struct event *event)
{
    static const uint64_t raw[] = {CYCLES, INSTRUCTIONS, REF_CYCLES, SLOTS};
    static const uint64_t generic[] = {PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_INSTRUCTIONS,
                                       PERF_COUNT_HW_REF_CPU_CYCLES, UINT64_MAX};
    for (int i = 0; i < 4 && intel && event->pmu->core; i++)
        if (event->config == (is_raw_core(event) ? raw : generic)[i])
            return i;
    return -1;
}

int counters_needed(struct event *const *list, int count, bool with_watchdog)
{
    bool taken[4] = {with_watchdog};
    int needed = with_watchdog && !intel;
    for (int i = 0; i < count; i++) {
        int fixed = fixed_counter(list[i]);
        if (fixed >= 0 && !taken[fixed])
            taken[fixed] = true;
        else if (!is_metric(list[i]))
            needed += !intel && is_raw_core(list[i]) && (list[i]->config & 0xF000000FF) == AMD_FLOPS ? 2 : 1;
    }
    return needed;
}

static int check_rights(const struct event *event)
{
    bool beyond_the_task = event->pid == -1 || (intel && is_raw_core(event) && event->config & ANY_THREAD);
    return paranoid > 2 || (paranoid > 1 && !event->attr.exclude_kernel) || (paranoid > 0 && beyond_the_task)
               ? EACCES
               : 0;
}

static int check_place(const struct event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (event->cpu >= cpu_count || (event->pid == -1 && event->cpu == -1))
        return EINVAL;
    if (event->pmu->listed && event->cpu >= 0 && !event->pmu->cpus[event->cpu])
        return ENOENT;
    bool excludes = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv || attr->exclude_guest;
    return event->pmu->shared && (event->pid != -1 || excludes) ? EINVAL : 0;
}

// The test of a group's size assumes an empty PMU, leaves disabled members out, and AMD's uncore has none.
static int check_group(const struct event *event)
{
    const struct event *leader = event->leader;
    if (is_metric(event) &&
        (leader == event || leader->config != SLOTS || event->config >> 16 || event->attr.config1))
        return EINVAL;
    if (leader == event)
        return 0;
    if (leader->leader != leader || leader->pid != event->pid || leader->cpu != event->cpu ||
        leader->attr.inherit != event->attr.inherit || leader->pmu != event->pmu || event->attr.pinned)
        return EINVAL;
    struct event *list[MAX_MEMBERS + 1] = {(struct event *)event};
    int count = 1;
    for (int i = 0; i < leader->member_count; i++) {
        if (is_metric(event) && leader->members[i]->config == event->config)
            return EINVAL;
        if (i == 0 || !leader->members[i]->attr.disabled)
            list[count++] = leader->members[i];
    }
    bool tested = event->pmu->type != PERF_TYPE_SOFTWARE && strncmp(event->pmu->name, "amd_", 4) != 0;
    bool fits = !tested || counters_needed(list, count, false) <= event->pmu->counters;
    return fits && leader->member_count < MAX_MEMBERS ? 0 : EINVAL;
}

int check_event(const struct event *event)
{
    if (!event->pmu)
        return paranoid > 2 ? EACCES : ENOENT;
    int error = check_rights(event);
    error = error ? error : check_place(event);
    return error ? error : check_group(event);
}
