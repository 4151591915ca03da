// New threads and processes. Signals stay blocked until the child has a thread block of its own.
#include "syscalls.h"

#include "accounts.h"
#include "allowance.h"
#include "guest.h"
#include "sampling.h"
#include "signals.h"

#include <linux/sched.h>

// One form for fork, vfork, clone and clone3.
struct request {
    long number;
    uint64_t flags, stack_pointer;
    uint64_t arguments[6];
    union {
        struct clone_args extended;
        char room_for_newer_fields[256];
    };
};

static long read_request(struct request *request, long number, const uint64_t arguments[6])
{
    memset(request, 0, sizeof *request);
    request->number = number == SYS_clone3 ? SYS_clone3 : SYS_clone;
    if (number == SYS_clone3) {
        if (arguments[1] < CLONE_ARGS_SIZE_VER0 || arguments[1] > sizeof request->room_for_newer_fields)
            return arguments[1] < CLONE_ARGS_SIZE_VER0 ? -EINVAL : -E2BIG;
        if (!copy_guest(&request->extended, (const void *)arguments[0], arguments[1]))
            return -EFAULT;
        if (!request->extended.stack != !request->extended.stack_size)
            return -EINVAL;
        request->flags = request->extended.flags;
        request->stack_pointer = request->extended.stack + request->extended.stack_size;
        request->arguments[0] = (uint64_t)&request->extended;
        request->arguments[1] = arguments[1];
        return 0;
    }
    if (number == SYS_clone)
        memcpy(request->arguments, arguments, sizeof request->arguments);
    else
        request->arguments[0] = SIGCHLD | (number == SYS_vfork ? CLONE_VM | CLONE_VFORK : 0);
    request->flags = (uint32_t)request->arguments[0];
    request->stack_pointer = request->arguments[1];
    return 0;
}

// The child starts in the translator, on this stack. With null, on its copy of the parent's.
static void set_first_stack(struct request *request, char *top)
{
    request->extended.stack = top ? (uint64_t)top - PAGE_BYTES : 0;
    request->extended.stack_size = top ? PAGE_BYTES : 0;
    if (request->number == SYS_clone)
        request->arguments[1] = (uint64_t)top;
}

_Noreturn void begin_thread(struct thread *thread);

void begin_thread(struct thread *thread)
{
    lock(); // or the process may be ending, and the bank be another's
    thread_attach(thread);
    bank_of(thread)->label.is_new = true;
    unlock();
    if (thread->resets_handlers)
        actions_reset(thread);
    sampling_start(thread);
    set_signal_mask(thread, thread->held.mask);
    enter_cache(thread);
    run_thread();
}

static long share_memory(struct thread *parent, struct request *request, uint64_t mask)
{
    bool waits = request->flags & CLONE_VFORK;
    lock();
    struct thread *child = thread_create();
    child->pid = request->flags & CLONE_THREAD ? parent->pid : 0;
    child->actions = parent->actions;
    if (!(request->flags & CLONE_SIGHAND))
        actions_copy(child, child->own_actions);
    if (!waits && !(request->flags & CLONE_THREAD))
        accounts_disown();
    unlock();
    memcpy(child->context.registers, parent->context.registers, sizeof child->context.registers);
    child->context.registers[RAX] = 0;
    if (request->stack_pointer)
        child->context.registers[RSP] = request->stack_pointer;
    child->context.flags = parent->context.flags;
    child->pc = parent->pc;
    child->held.mask = mask;
    child->resets_handlers = request->flags & CLONE_CLEAR_SIGHAND;
    child->is_vfork_child = waits;
    if (waits)
        child->alternate_stack = parent->alternate_stack;
    set_first_stack(request, (char *)child);
    long result = clone_with_stack(request->number, request->arguments, child);
    if (result < 0 || waits) {
        lock();
        thread_discard(child);
        unlock();
    }
    return result;
}

// The lock is held across the fork, so that the child's copy of the cache is whole.
static long copy_process(struct thread *thread, struct request *request)
{
    enter_cache(thread);
    while (!lock_cache(thread))
        continue;
    leave_cache(thread);
    struct inheritance inheritance = accounts_before_fork();
    set_first_stack(request, NULL);
    const uint64_t *arguments = request->arguments;
    long result = system_call(request->number, (long)arguments[0], (long)arguments[1], (long)arguments[2],
                              (long)arguments[3], (long)arguments[4], 0);
    if (result) {
        accounts_in_parent(&inheritance, result > 0);
    } else {
        allowance_adopt();
        accounts_in_child(&inheritance);
        actions_copy(thread, NULL);
        thread->is_traced = false;
        forget_other_threads(thread);
        thread_attach(thread);
        bank_of(thread)->label.is_new = true;
        if (request->flags & CLONE_CLEAR_SIGHAND)
            actions_reset(thread);
        sampling_start(thread);
        if (request->stack_pointer)
            thread->context.registers[RSP] = request->stack_pointer;
    }
    unlock();
    return result;
}

long emulate_clone(struct thread *thread, long number, const uint64_t arguments[6])
{
    struct request request;
    uint64_t mask = 0;
    long result = read_request(&request, number, arguments);
    if (result)
        return result;
    if (!block_signals(thread, &mask))
        return NOT_STARTED;
    if (request.flags & CLONE_NEWPID)
        ledger->foreign_pids = true;
    result = request.flags & CLONE_VM ? share_memory(thread, &request, mask) : copy_process(thread, &request);
    set_signal_mask(thread, mask);
    return result;
}
