// The translator's state for each thread of the program.
#pragma once

#include "../ledger.h"
#include "context.h"
#include "system.h"

#include <signal.h>

enum { LAST_SIGNAL = 64, FAULT_SIGNALS = 5 };

// As the kernel takes it.
struct action {
    uint64_t handler, flags, restorer, mask;
};

// What the kernel said of the signal that is pending.
struct held_signal {
    siginfo_t info;
    uint64_t mask;         // when it came
    uint64_t waiting_mask; // of sigsuspend or its kin, if `was_waiting`
    bool was_waiting;
    uint64_t context_flags, segments, error_code, trap_number, fault_address;
    struct _fpx_sw_bytes vector_layout;
};

// Where translated code writes for the model.
struct log {
    struct record *next, *chain_start;
    uint64_t saved_cursor, saved_spare;
    struct modelled_thread *model;
};

struct thread {
    struct context context;
    struct log log;
    struct running_totals totals;
    uint64_t pc;
    uint32_t counted_ahead; // the site whose work it has counted but not done
    uint32_t bank_slot;
    _Atomic uint32_t in_cache; // it may hold addresses or indices of the code cache
    _Atomic uint32_t gone;
    int32_t pid;
    int32_t sample_timer;
    bool has_sample_timer, is_stepping, is_vfork_child, resets_handlers;
    bool is_traced; // a debugger expects its real addresses
    const uint8_t *probed_code;
    int probe_signal;
    struct thread *next, *previous;
    void *exec_memory; // which a vfork child leaves to its parent
    size_t exec_bytes;
    stack_t alternate_stack;
    struct held_signal held;
    uint64_t hidden_mask; // the signals of faults that the program has blocked, and the kernel has not
    siginfo_t deferred[FAULT_SIGNALS];
    uint32_t deferred_count;
    struct action *actions;
    struct action own_actions[LAST_SIGNAL + 1];
};

static inline struct thread *current_thread(void)
{
    struct thread *thread;
    __asm__("mov %%gs:%c1, %0" : "=r"(thread) : "i"(GS_SELF));
    return thread;
}

static inline struct bank *bank_of(struct thread *thread)
{
    return (struct bank *)((char *)thread + GS_BANK);
}

// Ticks a counter on the thread's behalf. Needs no lock.
void add_ticks(struct thread *thread, uint32_t counter, uint64_t ticks);

// These need the lock.
struct thread *thread_create(void);
void thread_discard(struct thread *thread);
void forget_other_threads(struct thread *survivor);
void read_all_threads(struct thread *caller, uint64_t totals[KIND_COUNT]);

// Makes the block the calling thread's.
void thread_attach(struct thread *thread);

// Ends the thread's row in the log, and starts another.
void thread_split_row(struct thread *thread);

// Around anything that may block. A thread outside holds nothing of the cache, which may be emptied.
void leave_cache(struct thread *thread);
void enter_cache(struct thread *thread);

// Takes the lock, with the cache open and room in it. False if the cache was emptied first: the lock is not
// held then, and the thread has counted nothing ahead.
bool lock_cache(struct thread *thread);

// Takes back what the thread has counted ahead. It then goes on by looking up its pc.
void stand_still(struct thread *thread);

// Both with signals blocked, from outside the cache. After end_process the caller must end it at once.
_Noreturn void end_thread(struct thread *thread, long status);
void end_process(struct thread *thread);
