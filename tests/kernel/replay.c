// What the events count.
#include "kernel.h"

#include <string.h>

enum { NANOSECONDS = 1000000, WALL_MILLISECONDS = 1000 };

struct event *events[MAX_DESCRIPTORS];

static bool fits(const struct event *leader)
{
    const struct pmu *pmu = leader->pmu;
    return counters_needed(leader->members, leader->member_count, watchdog && pmu->core) <= pmu->counters;
}

// The share of the time for which a group has counters: the groups of one place and PMU take turns.
static double share_of(const struct event *leader)
{
    if (leader->pmu->type == PERF_TYPE_SOFTWARE)
        return 1;
    if (!fits(leader))
        return 0;
    struct event *all[4 * MAX_MEMBERS];
    int groups = 0, count = 0;
    for (int i = 0; i < MAX_DESCRIPTORS && count < 4 * MAX_MEMBERS; i++) {
        struct event *other = events[i];
        if (other && other->pmu == leader->pmu && other->cpu == leader->cpu && other->pid == leader->pid &&
            other->leader->enabled && fits(other->leader)) {
            all[count++] = other;
            groups += other == other->leader;
        }
    }
    return counters_needed(all, count, watchdog && leader->pmu->core) <= leader->pmu->counters ? 1
                                                                                               : 1.0 / groups;
}

static bool sees(const struct event *event, const struct task *task)
{
    bool follows = event->pid == -1 || task->tid == 0 || (task->tid > 0 && event->attr.inherit);
    return follows && (event->cpu == -1 || event->cpu == task->cpu) &&
           (!event->pmu->listed || event->pmu->cpus[task->cpu]);
}

// A shared PMU counts on any CPU, as the one of its cpumask does. The second socket is twice as busy.
static double busy_milliseconds(const struct event *event)
{
    double busy = event->pmu->shared ? WALL_MILLISECONDS * (1 + (event->cpu >= cpu_count / 2)) : 0;
    for (int i = 0; i < task_count && !event->pmu->shared; i++)
        busy += sees(event, &tasks[i]) ? tasks[i].milliseconds : 0;
    return busy;
}

// A task's event is enabled wherever the task runs.
static double lifetime(int tid, bool all)
{
    double time = 0;
    for (int i = 0; i < task_count; i++)
        time += tasks[i].tid == tid || (all && tasks[i].tid > 0) ? tasks[i].milliseconds : 0;
    return time;
}

void run_workload(struct event *event)
{
    if (!event->leader->enabled)
        return;
    double share = share_of(event->leader), busy = busy_milliseconds(event);
    event->value += rate_of(event) * busy * share;
    event->time_enabled +=
        NANOSECONDS * (event->pid == -1 ? WALL_MILLISECONDS : lifetime(0, event->attr.inherit));
    event->time_running += NANOSECONDS * (event->pid == -1 ? WALL_MILLISECONDS : busy) * share;
}

// Unless the task has an event that is not inherited, one worker ends with the main thread's events.
static bool is_cloned(int pid)
{
    for (int i = 0; i < MAX_DESCRIPTORS; i++)
        if (events[i] && events[i]->pid == pid && !events[i]->attr.inherit)
            return false;
    return true;
}

void write_thread_records(const struct event *event, struct perf_event_mmap_page *page)
{
    double share = share_of(event->leader);
    int silent = is_cloned(event->pid) ? 1 : 0;
    // Lupe tries whether there are records at all on a child of its own.
    const struct task trial = {.tid = 2}, *first = event->pid ? tasks : &trial;
    int count = !event->attr.inherit_stat || mute ? 0 : event->pid ? task_count : 1;
    for (const struct task *task = first; task < first + count; task++) {
        double running = sees(event, task) ? task->milliseconds * share : 0;
        struct {
            struct perf_event_header header;
            uint32_t pid, tid;
            uint64_t value, enabled, running;
        } record = {{PERF_RECORD_READ, 0, sizeof record},
                    (uint32_t)event->pid,
                    (uint32_t)(event->pid + task->tid),
                    (uint64_t)(rate_of(event) * running),
                    (uint64_t)(NANOSECONDS * lifetime(task->tid, false)),
                    (uint64_t)(NANOSECONDS * running)};
        if (task->tid > silent && page->data_head + sizeof record < page->data_size) {
            memcpy((char *)page + page->data_offset + page->data_head, &record, sizeof record);
            page->data_head += sizeof record;
        }
    }
}
