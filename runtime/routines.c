#include "routines.h"

#include "counter.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static void *address(const struct team_job *job, int index)
{
    return (void *)(uintptr_t)job->arguments[index];
}

// Arguments: an address and a number of bytes, which get the job's value.
#define FILL(name, type)                                                             \
    static int name(struct team_job *job, uint64_t repeats)                          \
    {                                                                                \
        (void)repeats;                                                               \
        __typeof__(type) *items = address(job, 0), value = (type)job->value;         \
        for (size_t i = 0, count = job->arguments[1] / sizeof value; i < count; i++) \
            items[i] = value;                                                        \
        return 0;                                                                    \
    }
FILL(fill_double, double)
FILL(fill_single, float)
FILL(fill_int, int32_t)

// Arguments: an address, a number of slots, and their distance. Links them into one cycle in random order,
// by Sattolo's algorithm.
static int link_slots(struct team_job *job, uint64_t repeats)
{
    (void)repeats;
    char *base = address(job, 0);
    uint64_t slots = job->arguments[1], distance = job->arguments[2], random = 1;
    for (uint64_t i = 0; i < slots; i++)
        *(void **)(base + i * distance) = base + i * distance;
    for (uint64_t i = slots - 1; i > 0; i--) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        uint64_t other = (uint64_t)((unsigned __int128)random * i >> 64);
        void **one = (void **)(base + i * distance), **two = (void **)(base + other * distance), *kept = *one;
        *one = *two;
        *two = kept;
    }
    return 0;
}

// Argument: a slot, which moves on by one load for each repeat.
static int chase(struct team_job *job, uint64_t repeats)
{
    register void **at = address(job, 0);
#pragma GCC unroll 8
    for (register uint64_t left = repeats; left > 0; left--)
        at = *at;
    job->arguments[0] = (uintptr_t)at;
    return 0;
}

// Arguments: a shared word, and the value at which it is this member's turn: 0 or 1 at first. A repeat is a
// round trip.
static int rally(struct team_job *job, uint64_t repeats)
{
    _Atomic uint64_t *ball = address(job, 0);
    uint64_t turn = job->arguments[1];
    for (; repeats > 0; repeats--, turn += 2)
        for (uint64_t seen = turn; !atomic_compare_exchange_weak(ball, &seen, turn + 1);)
            seen = turn;
    job->arguments[1] = turn;
    return 0;
}

// A routine that repeats a statement, and fails if that sets `failed`.
#define REPEATED(name, ...)                                 \
    static int name(struct team_job *job, uint64_t repeats) \
    {                                                       \
        (void)job;                                          \
        bool failed = false;                                \
        for (; repeats > 0 && !failed; repeats--) {         \
            __VA_ARGS__;                                    \
        }                                                   \
        return failed ? -errno : 0;                         \
    }

// Argument: the clock.
REPEATED(read_clock, failed = clock_gettime((clockid_t)job->arguments[0], &(struct timespec){0}) != 0)
REPEATED(read_time_of_day, gettimeofday(&(struct timeval){0}, NULL))
REPEATED(read_usage, struct rusage usage; failed = getrusage(RUSAGE_THREAD, &usage) != 0)
REPEATED(read_cpu, failed = sched_getcpu() < 0)
REPEATED(call_kernel, syscall(SYS_getppid))
#if defined(__x86_64__)
REPEATED(read_ticks, __asm__ volatile("rdtsc" ::: "rax", "rdx"))
REPEATED(read_ticks_in_order, __asm__ volatile("lfence; rdtsc" ::: "rax", "rdx"))
#elif defined(__aarch64__)
REPEATED(read_ticks, __asm__ volatile("mrs x9, cntvct_el0" ::: "x9"))
REPEATED(read_ticks_in_order, __asm__ volatile("isb; mrs x9, cntvct_el0" ::: "x9"))
#else
REPEATED(read_ticks, errno = ENOTSUP; failed = true)
REPEATED(read_ticks_in_order, errno = ENOTSUP; failed = true)
#endif

static _Thread_local int counter = -1;
static _Thread_local volatile struct perf_event_mmap_page *counter_page;

// The thread's first call opens it, and that one is a warm-up.
static int open_counter(const struct team_job *job)
{
    if (counter < 0)
        counter = counter_open(&(struct counter_request){.type = (uint32_t)job->arguments[0],
                                                         .config = {job->arguments[1]},
                                                         .cpu = -1,
                                                         .user_only = true});
    return counter < 0 ? counter : 0;
}

void routine_forget_counter(void)
{
    if (counter_page)
        munmap((void *)counter_page, getpagesize());
    if (counter >= 0)
        close(counter);
}

// Arguments: a perf event's type and config.
static int read_counter(struct team_job *job, uint64_t repeats)
{
    int status = open_counter(job);
    for (struct counter_reading reading; repeats > 0 && status >= 0; repeats--)
        status = counter_read(counter, &reading);
    return status < 0 ? status : 0;
}

// The same, with no system call.
static int read_counter_directly(struct team_job *job, uint64_t repeats)
{
    int status = open_counter(job);
    if (status < 0)
        return status;
    if (!counter_page) {
        void *page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, counter, 0);
        if (page == MAP_FAILED)
            return -errno;
        counter_page = page;
    }
#if defined(__x86_64__)
    for (uint32_t index; repeats > 0 && counter_page->cap_user_rdpmc && (index = counter_page->index);
         repeats--)
        __asm__ volatile("rdpmc" ::"c"(index - 1) : "rax", "rdx");
#endif
    return repeats > 0 ? -ENOTSUP : 0;
}

const struct named_routine routines[] = {
    {"fill_double", fill_double},
    {"fill_single", fill_single},
    {"fill_int", fill_int},
    {"link_slots", link_slots},
    {"chase", chase},
    {"rally", rally},
    {"read_clock", read_clock},
    {"read_time_of_day", read_time_of_day},
    {"read_usage", read_usage},
    {"read_cpu", read_cpu},
    {"call_kernel", call_kernel},
    {"read_ticks", read_ticks},
    {"read_ticks_in_order", read_ticks_in_order},
    {"read_counter", read_counter},
    {"read_counter_directly", read_counter_directly},
    {NULL, NULL},
};
