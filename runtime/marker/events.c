// Opens the perf groups of a thread's turn.
#include "state.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TRIALS = 5 };

// The leaders of the shared PMUs' groups, plus one. All threads read them, and they stay open.
static _Atomic int shared_leaders[BOARD_MAX_GROUPS];
static _Atomic bool opening_shared[BOARD_MAX_GROUPS];

// Hundreds of threads must not use up the descriptors that the program counts on.
static void leave_descriptors(int fd)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd > limit.rlim_cur / 2) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static int open_event(const struct board_event *event, int cpu, int leader)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = event->type,
        .config = event->config[0],
        .config1 = event->config[1],
        .config2 = event->config[2],
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_GROUP,
        .exclude_user = event->kernel_only,
        .exclude_kernel = event->user_only,
        .exclude_hv = event->user_only,
    };
    long fd = syscall(SYS_perf_event_open, &attr, cpu < 0 ? 0L : -1L, (long)cpu, (long)leader,
                      PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return -errno;
    leave_descriptors((int)fd);
    return (int)fd;
}

static int open_members(struct open_group *group)
{
    const struct board_group *order = group->order;
    for (uint32_t i = 0; i < order->size; i++) {
        int fd = open_event(&marked.board->orders.events[order->first_event + i], order->cpu,
                            i ? group->fds[0] : -1);
        if (fd < 0) {
            while (i > 0)
                close(group->fds[--i]);
            return fd;
        }
        group->fds[i] = fd;
    }
    return 0;
}

static void unmap_pages(struct open_group *group)
{
    for (uint32_t i = 0; i < group->order->size && group->pages[i]; i++) {
        munmap((void *)group->pages[i], (size_t)getpagesize());
        group->pages[i] = NULL;
    }
}

static uint64_t best_ticks(bool (*reader)(const struct open_group *, uint64_t *),
                           const struct open_group *group)
{
    uint64_t least = UINT64_MAX, slots[GROUP_VALUES + MAX_GROUP_SIZE];
    bool by_counter = marked.board->orders.by_counter;
    for (int trial = 0, cpu; trial < TRIALS; trial++) {
        uint64_t before = ticks_now(by_counter, &cpu);
        bool worked = reader(group, slots);
        uint64_t ticks = ticks_now(by_counter, &cpu) - before;
        least = worked && ticks < least ? ticks : least;
    }
    return least;
}

// A hypervisor may trap rdpmc, which makes it the slower way.
static void map_pages_if_faster(struct open_group *group)
{
    for (uint32_t i = 0; i < group->order->size; i++) {
        void *page = mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, group->fds[i], 0);
        if (page == MAP_FAILED) {
            unmap_pages(group);
            return;
        }
        group->pages[i] = page;
    }
    if (best_ticks(group_read_directly, group) >= best_ticks(group_read, group))
        unmap_pages(group);
}

// One process opens each group of a shared PMU once. A negative leader is the error that it met.
static int open_shared(struct open_group *group, uint32_t index)
{
    if (!atomic_exchange(&opening_shared[index], true)) {
        int status = open_members(group);
        shared_leaders[index] = status < 0 ? status : group->fds[0] + 1;
    }
    while (!shared_leaders[index])
        sched_yield();
    group->fds[0] = shared_leaders[index] - 1;
    return shared_leaders[index] < 0 ? shared_leaders[index] : 0;
}

static bool is_due(const struct board_group *order, uint32_t turn)
{
    return order->turn < 0 || (uint32_t)order->turn == turn;
}

void events_open(struct thread *self)
{
    struct board *board = marked.board;
    const struct board_orders *orders = &board->orders;
    self->groups = orders->group_count ? calloc(orders->group_count, sizeof *self->groups) : NULL;
    for (uint32_t i = 0; i < orders->group_count; i++) {
        const struct board_group *order = &orders->groups[i];
        if (!is_due(order, self->turn))
            continue;
        if (!self->groups) {
            board->group_errors[i] = ENOMEM;
            continue;
        }
        struct open_group *group = &self->groups[self->group_count];
        group->order = order;
        int status = order->cpu < 0 ? open_members(group) : open_shared(group, i);
        if (status < 0) {
            board->group_errors[i] = -status;
            continue;
        }
        if (order->cpu < 0 && !order->by_read)
            map_pages_if_faster(group);
        group_read(group, self->now + order->slot);
        self->group_count++;
    }
}

// A forked child has its parent's descriptors, but not their mappings.
void events_close(struct thread *self, bool forked)
{
    for (uint32_t i = 0; i < self->group_count; i++) {
        struct open_group *group = &self->groups[i];
        if (!forked)
            unmap_pages(group);
        for (uint32_t member = group->order->cpu < 0 ? group->order->size : 0; member > 0; member--)
            close(group->fds[member - 1]);
    }
    free(self->groups);
    self->groups = NULL;
    self->group_count = 0;
}
