// The slots that the kernel and Lupe keep: accounts, perf groups and feeds.
#include "state.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

// The accounts are also read under the translator, which would count libc's wrappers.
INLINED void ask_kernel(long number, long which, void *answer)
{
#ifdef __x86_64__
    __asm__ volatile("syscall" : "+a"(number) : "D"(which), "S"(answer) : "rcx", "r11", "memory");
#else
    syscall(number, which, answer);
#endif
}

INLINED uint64_t scaled(uint64_t value, uint64_t factor, unsigned shift)
{
    return (uint64_t)((unsigned __int128)value * factor >> shift);
}

// The time that the thread has spent off its CPU since the latest sample.
INLINED uint64_t time_away(struct account_times *times, uint64_t ticks)
{
    struct timespec clock = {0};
    ask_kernel(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &clock);
    uint64_t cpu_time = (uint64_t)clock.tv_sec * 1000000000 + (uint64_t)clock.tv_nsec;
    uint64_t elapsed = scaled(ticks - times->anchor, marked.tick_scale, 32), ran = cpu_time - times->cpu_time;
    uint64_t gap = scaled(ticks - times->entered, marked.tick_scale, 32);
    uint64_t away = times->anchor && elapsed > ran ? elapsed - ran : 0;
    times->anchor = ticks;
    times->cpu_time = cpu_time;
    return away < gap ? away : gap;
}

// Returns whether the thread has left its CPU. While it has not, its CPU time is the time that has passed.
INLINED bool sample_accounts(struct thread *self, uint64_t *slots)
{
    struct account_times *times = &self->accounts;
    uint64_t ticks = self->now[SLOT_TIME];
    // No fault or switch fits into so short a gap, so the accounts stand as they were.
    if (ticks - times->left < marked.quiet_ticks) {
        times->entered = times->left = ticks;
        return false;
    }
    struct rusage usage;
    ask_kernel(SYS_getrusage, RUSAGE_THREAD, &usage);
    // NOLINTBEGIN(clang-analyzer-core.*): the analyzer does not see the system call fill it
    uint64_t yields = (uint64_t)usage.ru_nvcsw, preemptions = (uint64_t)usage.ru_nivcsw;
    bool switched = yields != slots[ACCOUNT_YIELDS] || preemptions != slots[ACCOUNT_PREEMPTIONS];
    if (switched || ticks - times->anchor > marked.stale_ticks) // a hypervisor takes time with no switch
        slots[ACCOUNT_OFF_CPU] += time_away(times, ticks);
    slots[ACCOUNT_SYSTEM] =
        ((uint64_t)usage.ru_stime.tv_sec * 1000000 + (uint64_t)usage.ru_stime.tv_usec) * 1000;
    slots[ACCOUNT_MINOR] = (uint64_t)usage.ru_minflt;
    slots[ACCOUNT_MAJOR] = (uint64_t)usage.ru_majflt;
    // NOLINTEND(clang-analyzer-core.*)
    slots[ACCOUNT_YIELDS] = yields;
    slots[ACCOUNT_PREEMPTIONS] = preemptions;
    int cpu;
    uint64_t after = ticks_now(self->by_counter, &cpu);
    times->entered = ticks;
    // A switch on the way back from the kernel is not in `usage`, so the next sample must look again.
    times->left = after - ticks < marked.switch_ticks ? after : ticks;
    return switched;
}

bool group_read(const struct open_group *group, uint64_t *slots)
{
    uint64_t reading[1 + GROUP_VALUES + MAX_GROUP_SIZE];
    size_t words = 1 + GROUP_VALUES + group->order->size;
    int saved = errno;
    bool whole = read(group->fds[0], reading, words * sizeof *reading) == (ssize_t)(words * sizeof *reading);
    errno = saved;
    for (size_t i = 1; whole && i < words; i++)
        slots[i - 1] = reading[i];
    return whole;
}

#ifdef __x86_64__
// False while the event has no counter. `times` gets the two times, if it is given.
static bool read_page(const volatile struct perf_event_mmap_page *page, uint64_t *value, uint64_t *times)
{
    uint32_t version;
    do {
        version = page->lock;
        uint32_t index = page->index, spare_bits = 64 - page->pmc_width;
        if (!page->cap_user_rdpmc || !page->cap_user_time || index == 0)
            return false;
        if (times) {
            uint64_t since =
                page->time_offset + scaled(__builtin_ia32_rdtsc(), page->time_mult, page->time_shift);
            times[GROUP_ENABLED] = page->time_enabled + since;
            times[GROUP_RUNNING] = page->time_running + since;
        }
        uint32_t low, high;
        __asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(index - 1) : "memory");
        *value = page->offset + ((int64_t)(((uint64_t)high << 32 | low) << spare_bits) >> spare_bits);
    } while (page->lock != version);
    return true;
}

bool group_read_directly(const struct open_group *group, uint64_t *slots)
{
    for (uint32_t i = 0; i < group->order->size; i++)
        if (!read_page(group->pages[i], &slots[GROUP_VALUES + i], i == 0 ? slots : NULL))
            return false;
    return true;
}
#else
bool group_read_directly(const struct open_group *group, uint64_t *slots)
{
    (void)group, (void)slots;
    return false;
}
#endif

UNCOUNTED void sample_system(struct thread *self)
{
    struct board *board = marked.board;
    const struct board_orders *orders = &board->orders;
    bool switched = !orders->account_slot || sample_accounts(self, self->now + orders->account_slot);
    for (uint32_t i = 0; i < self->group_count; i++) {
        const struct open_group *group = &self->groups[i];
        uint64_t *slots = self->now + group->order->slot;
        if ((group->order->by_switch && !switched) || (group->pages[0] && group_read_directly(group, slots)))
            continue;
        if (!group_read(group, slots)) // the program has closed a descriptor that is not its own
            board->group_errors[group->order - orders->groups] = EBADF;
    }
    for (uint32_t i = 0; i < orders->feed_count; i++)
        self->now[orders->feed_slot + i] = atomic_load_explicit(&board->feeds[i], memory_order_relaxed);
}
