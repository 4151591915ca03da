// Signals. The translator's own handler catches each one, holds it, and brings the thread to a point where
// its registers are the program's (catch.c). The dispatcher then builds the frame that the kernel would
// have built (frames.c), for the handler that the program asked for (actions.c).
#pragma once

#include "thread.h"

#include <ucontext.h>

static inline uint64_t signal_bit(int signal)
{
    return 1ULL << (signal - 1);
}

// Those that an instruction can cause.
#define FAULT_SIGNAL_SET \
    (signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) | signal_bit(SIGFPE) | signal_bit(SIGTRAP))

// Where a signal's context keeps each register.
extern const uint8_t context_index[REGISTER_COUNT];

// catch.c
void catch_signal(int signal, siginfo_t *info, void *context);

// Runs one instruction that the decoder does not know. Gives SIGILL if the processor does not either, SIGSEGV
// for a protection fault, and otherwise zero: its effects cannot be undone then.
int probe_instruction(struct thread *thread, const uint8_t *code);

// actions.c
void actions_start(struct thread *thread);

// Gives a child its own copy of the actions: in `table`, or with null in that of its new address space.
void actions_copy(struct thread *child, struct action *table);
void actions_reset(struct thread *thread);
void actions_around_exec(struct thread *thread, bool before);
long emulate_sigaction(struct thread *thread, const uint64_t arguments[6]);

// The action for one delivery. Resets it if the program asked for that.
struct action take_action(struct thread *thread, int signal);
bool is_fatal_by_default(int signal);

// The kernel would end the process on a blocked fault, with work counted ahead or in the middle of an
// attempt(). So it is not told that the program blocks these signals until one of them is sent.
void set_signal_mask(struct thread *thread, uint64_t mask);
long emulate_sigprocmask(struct thread *thread, const uint64_t arguments[6]);

// Returns the old one.
uint64_t set_kernel_mask(uint64_t mask);

// Blocks all signals and gives the program's mask. False if one is pending: nothing has changed then.
bool block_signals(struct thread *thread, uint64_t *mask);

_Noreturn void die_of(struct thread *thread, int signal);

// frames.c
void deliver_signal(struct thread *thread);

// Makes the thread's next instruction fault. If another signal comes first, that one is pending instead.
void raise_fault(struct thread *thread, int signal, int code, uint64_t address);

// False if a signal came first, so that the call must be repeated.
bool emulate_sigreturn(struct thread *thread);
long emulate_sigaltstack(struct thread *thread, const uint64_t arguments[6]);
