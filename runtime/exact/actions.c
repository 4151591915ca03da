// What the program has asked to happen on each signal, and what the kernel is told instead.
#include "signals.h"

#include "guest.h"

enum { HAS_RESTORER = 0x04000000 };

#define DEFAULT_HANDLER ((uint64_t)SIG_DFL)
#define IGNORING_HANDLER ((uint64_t)SIG_IGN)

static struct action process_actions[LAST_SIGNAL + 1];

bool is_fatal_by_default(int signal)
{
    uint64_t harmless = signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) |
                        signal_bit(SIGWINCH) | signal_bit(SIGTSTP) | signal_bit(SIGTTIN) |
                        signal_bit(SIGTTOU) | signal_bit(SIGSTOP);
    return !(signal_bit(signal) & harmless);
}

static long set_kernel_action(int signal, const struct action *action, struct action *old)
{
    return SYS(rt_sigaction, signal, action, old, sizeof action->mask);
}

// A fatal signal is caught too, so that the counts end at the right instruction. Any fault is fatal.
static long install(int signal, const struct action *wanted, struct action *old)
{
    bool has_handler = wanted->handler > IGNORING_HANDLER;
    bool is_caught = has_handler || signal_bit(signal) & FAULT_SIGNAL_SET ||
                     (wanted->handler == DEFAULT_HANDLER && is_fatal_by_default(signal));
    uint64_t passed_on = wanted->flags & (SA_RESTART | SA_NOCLDSTOP | SA_NOCLDWAIT);
    struct action own = {(uint64_t)handle_signal, passed_on | SA_SIGINFO | SA_ONSTACK | HAS_RESTORER,
                         (uint64_t)return_from_signal, UINT64_MAX};
    if (!has_handler)
        own.flags |= SA_RESTART;
    return set_kernel_action(signal, is_caught ? &own : wanted, old);
}

void actions_start(struct thread *thread)
{
    thread->actions = process_actions;
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        struct action inherited = {0}, *action = &process_actions[signal];
        if (is_fatal_by_default(signal))
            install(signal, action, &inherited);
        else
            set_kernel_action(signal, NULL, &inherited);
        action->handler = inherited.handler;
        if (action->handler == IGNORING_HANDLER)
            install(signal, action, NULL);
    }
    uint64_t mask = 0;
    if (block_signals(thread, &mask))
        set_signal_mask(thread, mask);
}

void actions_copy(struct thread *child, struct action *table)
{
    child->actions = memmove(table ? table : process_actions, child->actions, sizeof process_actions);
}

void actions_reset(struct thread *thread)
{
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        struct action *action = &thread->actions[signal];
        *action = (struct action){.handler = action->handler == IGNORING_HANDLER ? IGNORING_HANDLER
                                                                                 : DEFAULT_HANDLER};
        install(signal, action, NULL);
    }
}

// The next program inherits what is ignored and blocked, which the kernel was never told of faults.
void actions_around_exec(struct thread *thread, bool before)
{
    for (uint64_t left = FAULT_SIGNAL_SET; left; left &= left - 1) {
        int signal = __builtin_ctzll(left) + 1;
        const struct action *action = &thread->actions[signal];
        if (action->handler == IGNORING_HANDLER && before)
            set_kernel_action(signal, action, NULL);
        else if (action->handler == IGNORING_HANDLER)
            install(signal, action, NULL);
    }
    if (thread->hidden_mask)
        SYS(rt_sigprocmask, before ? SIG_BLOCK : SIG_UNBLOCK, &thread->hidden_mask, NULL, sizeof(uint64_t));
}

long emulate_sigaction(struct thread *thread, const uint64_t arguments[6])
{
    int signal = (int)arguments[0];
    struct action wanted = {0};
    if (arguments[3] != sizeof wanted.mask || signal < 1 || signal > LAST_SIGNAL)
        return -EINVAL;
    if (arguments[1] && !copy_guest(&wanted, (const void *)arguments[1], sizeof wanted))
        return -EFAULT;
    wanted.mask &= ~(signal_bit(SIGKILL) | signal_bit(SIGSTOP));
    lock();
    struct action old = thread->actions[signal];
    long result = arguments[1] ? install(signal, &wanted, NULL) : 0;
    if (arguments[1] && !result)
        thread->actions[signal] = wanted;
    unlock();
    if (!result && arguments[2] && !copy_guest((void *)arguments[2], &old, sizeof old))
        return -EFAULT;
    return result;
}

struct action take_action(struct thread *thread, int signal)
{
    lock();
    struct action action = thread->actions[signal];
    if (action.handler > IGNORING_HANDLER && action.flags & SA_RESETHAND) {
        thread->actions[signal].handler = DEFAULT_HANDLER;
        install(signal, &thread->actions[signal], NULL);
    }
    unlock();
    return action;
}

uint64_t set_kernel_mask(uint64_t mask)
{
    uint64_t old = 0;
    SYS(rt_sigprocmask, SIG_SETMASK, &mask, &old, sizeof mask);
    return old;
}

void set_signal_mask(struct thread *thread, uint64_t mask)
{
    thread->hidden_mask = mask & FAULT_SIGNAL_SET;
    set_kernel_mask(mask & ~FAULT_SIGNAL_SET);
}

long emulate_sigprocmask(struct thread *thread, const uint64_t arguments[6])
{
    int how = arguments[1] ? (int)arguments[0] : SIG_BLOCK;
    uint64_t given = 0, old = 0, hidden = thread->hidden_mask;
    if (arguments[3] != sizeof given)
        return -EINVAL;
    if (arguments[1] && !copy_guest(&given, (const void *)arguments[1], sizeof given))
        return -EFAULT;
    uint64_t told = how == SIG_UNBLOCK ? given : given & ~FAULT_SIGNAL_SET;
    long result = interruptible_call(SYS_rt_sigprocmask,
                                     (uint64_t[6]){how, (uint64_t)&told, (uint64_t)&old, sizeof old});
    if (result)
        return result;
    uint64_t blocked = how == SIG_UNBLOCK ? hidden & ~given : how == SIG_BLOCK ? hidden | given : given;
    thread->hidden_mask = blocked & FAULT_SIGNAL_SET;
    old |= hidden;
    return !arguments[2] || copy_guest((void *)arguments[2], &old, sizeof old) ? 0 : -EFAULT;
}

bool block_signals(struct thread *thread, uint64_t *mask)
{
    uint64_t old = set_kernel_mask(UINT64_MAX);
    *mask = old | thread->hidden_mask;
    if (!thread->context.pending)
        return true;
    set_kernel_mask(old);
    return false;
}

void die_of(struct thread *thread, int signal)
{
    set_kernel_mask(UINT64_MAX);
    leave_cache(thread);
    end_process(thread);
    set_kernel_action(signal, &(struct action){0}, NULL);
    SYS(tgkill, own_pid(), own_tid(), signal);
    set_kernel_mask(~signal_bit(signal));
    for (;;) // the first process of a namespace cannot signal itself to death
        SYS(exit_group, 128 + signal);
}
