#include "thread.h"

#include "accounts.h"
#include "allowance.h"
#include "counters.h"
#include "model/model.h"
#include "sampling.h"

#include <asm/prctl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <time.h>

_Static_assert(sizeof(struct thread) <= GS_BANK, "the bank follows the thread");
_Static_assert(
    offsetof(struct context, saved_rcx) == GS_RCX && offsetof(struct context, saved_rax) == GS_RAX &&
        offsetof(struct context, saved_borrowed) == GS_BORROWED &&
        offsetof(struct context, target) == GS_TARGET && offsetof(struct context, exit) == GS_EXIT &&
        offsetof(struct context, pending) == GS_PENDING && offsetof(struct context, resume) == GS_RESUME &&
        offsetof(struct context, recover) == GS_RECOVER && offsetof(struct context, flags) == GS_FLAGS &&
        offsetof(struct context, registers) == GS_REGISTERS,
    "assembly code knows these offsets");

// A thread's memory: the stack for signals, the translator's stack, the thread, its bank.
enum {
    SIGNAL_STACK_BYTES = 64 << 10,
    STACK_BYTES = 64 << 10,
    BELOW_THREAD = SIGNAL_STACK_BYTES + STACK_BYTES
};
enum { SPARE_THREADS = 8 };

#define LONGEST_WAIT_AT_EXIT_NS 1000000000ULL

enum { OPEN, EMPTYING, ENDING };
static _Atomic uint32_t cache_state;

static struct thread *threads, *spares;
static int spare_count;

static void *memory_of(struct thread *thread)
{
    return (char *)thread - BELOW_THREAD;
}

static size_t memory_bytes(void)
{
    return BELOW_THREAD + GS_BANK + ledger_bank_bytes(&sizes);
}

static struct thread *take_spare(void)
{
    for (struct thread **link = &spares; *link; link = &(*link)->next) {
        struct thread *spare = *link;
        if (spare->gone) {
            *link = spare->next;
            spare_count--;
            return spare;
        }
    }
    return NULL;
}

struct thread *thread_create(void)
{
    struct thread *thread = take_spare();
    if (!thread) {
        thread = (struct thread *)((char *)allocate(memory_bytes()) + BELOW_THREAD);
        thread->bank_slot = bank_open(bank_of(thread));
    }
    uint32_t bank_slot = thread->bank_slot;
    memset(thread, 0, offsetof(struct thread, own_actions));
    thread->bank_slot = bank_slot;
    thread->context.self = thread;
    thread->context.resume = resume_by_lookup;
    thread->alternate_stack.ss_flags = SS_DISABLE;
    if (is_modelling())
        model_add_thread(thread);
    thread->next = threads;
    if (threads)
        threads->previous = thread;
    threads = thread;
    return thread;
}

// True if its memory is kept for another thread.
static bool retire(struct thread *thread)
{
    bank_settle(bank_of(thread));
    if (is_modelling())
        model_remove_thread(thread);
    *(thread->previous ? &thread->previous->next : &threads) = thread->next;
    if (thread->next)
        thread->next->previous = thread->previous;
    if (spare_count == SPARE_THREADS) {
        bank_close(bank_of(thread), thread->bank_slot);
        return false;
    }
    thread->next = spares;
    spares = thread;
    spare_count++;
    return true;
}

void thread_discard(struct thread *thread)
{
    if (thread->exec_memory)
        release(thread->exec_memory, thread->exec_bytes);
    if (retire(thread))
        thread->gone = true;
    else
        release(memory_of(thread), memory_bytes());
}

static void release_list(struct thread *first, const struct thread *survivor)
{
    for (struct thread *thread = first, *next; thread; thread = next) {
        next = thread->next;
        if (thread != survivor)
            release(memory_of(thread), memory_bytes());
    }
}

void forget_other_threads(struct thread *survivor)
{
    for (struct thread *thread = threads; thread && is_modelling(); thread = thread->next)
        if (thread != survivor)
            model_remove_thread(thread);
    release_list(threads, survivor);
    release_list(spares, survivor);
    threads = survivor;
    survivor->next = survivor->previous = spares = NULL;
    spare_count = 0;
    survivor->is_vfork_child = false;
    survivor->bank_slot = bank_open(bank_of(survivor));
}

void read_all_threads(struct thread *caller, uint64_t totals[KIND_COUNT])
{
    bank_drain(bank_of(caller)); // the next reading then has few counters to add
    read_settled_threads(totals);
    for (struct thread *thread = threads; thread; thread = thread->next)
        bank_read(bank_of(thread), totals);
}

void thread_attach(struct thread *thread)
{
    SYS(arch_prctl, ARCH_SET_GS, thread);
    SYS(sigaltstack, &((stack_t){memory_of(thread), 0, SIGNAL_STACK_BYTES}));
    bank_begin(bank_of(thread));
    thread->pid = bank_of(thread)->label.pid;
}

void thread_split_row(struct thread *thread)
{
    lock();
    bank_settle(bank_of(thread));
    bank_begin(bank_of(thread));
    unlock();
}

void leave_cache(struct thread *thread)
{
    atomic_store_explicit(&thread->in_cache, false, memory_order_release);
}

void enter_cache(struct thread *thread)
{
    for (;;) {
        thread->in_cache = true;
        uint32_t state = cache_state;
        if (state == OPEN)
            return;
        leave_cache(thread);
        SYS(futex, &cache_state, FUTEX_WAIT_PRIVATE, state);
    }
}

void add_ticks(struct thread *thread, uint32_t counter, uint64_t ticks)
{
    bank_of(thread)->counters[counter] += ticks;
    for (struct terms terms = running_terms(counter); terms.count--; terms.first++)
        thread->totals.stripes[*terms.first & 0xff][0] += ticks * (*terms.first >> 8);
}

static void take_back(struct thread *thread)
{
    uint32_t counter =
        sites[thread->counted_ahead].depth ? counter_to_take_back(thread->counted_ahead) : NO_COUNTER;
    if (counter != NO_COUNTER)
        add_ticks(thread, counter, 1);
    thread->counted_ahead = NO_SITE;
    thread->context.resume = resume_by_lookup;
}

void stand_still(struct thread *thread)
{
    if (thread->counted_ahead) {
        lock();
        take_back(thread);
        unlock();
    }
    thread->context.resume = resume_by_lookup;
}

static bool any_in_cache(void)
{
    for (const struct thread *thread = threads; thread; thread = thread->next)
        if (thread->in_cache)
            return true;
    return false;
}

static void pause_unlocked(void)
{
    unlock();
    SYS(nanosleep, &((struct timespec){0, 20000}));
    lock();
}

// Brings every thread out of the cache. They stay out until it is OPEN again.
static bool evacuate(uint32_t state, uint64_t deadline_ns)
{
    cache_state = state;
    if (state == EMPTYING || any_in_cache())
        cache_close();
    while (any_in_cache() && now_ns() < deadline_ns) {
        pause_unlocked();
        clear_jump_table();
    }
    return !any_in_cache();
}

static void empty_cache(void)
{
    evacuate(EMPTYING, UINT64_MAX);
    for (struct thread *thread = threads; thread; thread = thread->next)
        bank_drain(bank_of(thread));
    accounts_clear();
    for (struct thread *thread = threads; thread; thread = thread->next)
        bank_of(thread)->label.revision += 2;
    counters_clear();
    if (is_modelling())
        model_clear();
    cache_clear();
    cache_state = OPEN;
    SYS(futex, &cache_state, FUTEX_WAKE_PRIVATE, INT_MAX);
}

bool lock_cache(struct thread *thread)
{
    lock();
    if (cache_state == OPEN && !cache_full() && !counters_full())
        return true;
    take_back(thread);
    leave_cache(thread);
    if (cache_state == OPEN)
        empty_cache();
    unlock();
    enter_cache(thread);
    return false;
}

static bool shares_memory_with_another_process(const struct thread *caller)
{
    for (const struct thread *thread = threads; thread; thread = thread->next)
        if (thread->pid != caller->pid)
            return true;
    return false;
}

// Whatever is left unsettled here, the host or a later process finds in the ledger.
void end_process(struct thread *thread)
{
    lock();
    while (cache_state != OPEN)
        pause_unlocked();
    if (shares_memory_with_another_process(thread)) {
        if (thread->is_vfork_child)
            bank_settle(bank_of(thread));
        else
            retire(thread);
        unlock();
        return;
    }
    if (!evacuate(ENDING, now_ns() + LONGEST_WAIT_AT_EXIT_NS))
        return;
    for (struct thread *each = threads; each; each = each->next) {
        bank_settle(bank_of(each));
        bank_close(bank_of(each), each->bank_slot);
    }
    for (struct thread *spare = spares; spare; spare = spare->next)
        bank_close(bank_of(spare), spare->bank_slot);
    accounts_end();
}

void end_thread(struct thread *thread, long status)
{
    sampling_stop(thread);
    lock();
    if (thread->is_vfork_child || !threads->next) {
        unlock();
        end_process(thread);
        leave_thread(status, &thread->gone, NULL, 0);
    }
    bool is_kept = retire(thread);
    if (!is_kept)
        allowance_change(-(int64_t)memory_bytes());
    unlock();
    leave_thread(status, is_kept ? &thread->gone : NULL, memory_of(thread), memory_bytes());
}
