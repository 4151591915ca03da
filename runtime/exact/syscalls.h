// The program's system calls. Most go straight to the kernel.
#pragma once

#include "thread.h"

// Makes the call in the thread's registers; thread->pc is the instruction after it. False if a signal came
// first and nothing was done.
bool make_system_call(struct thread *thread);

// Each gives the call's result, or NOT_STARTED.
long emulate_memory_call(long number, uint64_t arguments[6]);
long emulate_clone(struct thread *thread, long number, const uint64_t arguments[6]);
long emulate_exec(struct thread *thread, int folder, uint64_t path, uint64_t argv, uint64_t envp, int flags);

// The main stack's highest and lowest possible address.
extern uint64_t stack_top, stack_bottom;

// At each system call, since the thread may be killed in any of them. It must be in the cache or hold the
// lock: otherwise the process may be ending, and the bank be another's.
void note_cpu(struct thread *thread);

// Finds out where to ask which CPU a thread is on.
void syscalls_start(const void *vdso);
void forget_unmapped_vdso(void); // with the lock held
