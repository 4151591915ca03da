// What the program has asked to happen on each signal, and what the kernel is told instead.
#include "signals.h"

#include "guest.h"
#include "sampling.h"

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

// A fatal signal is caught too, so that the counts end at the right instruction.
static long install(int signal, const struct action *wanted, struct action *old)
{
    bool has_handler = wanted->handler > IGNORING_HANDLER;
    bool is_caught = has_handler || signal == SIGTRAP ||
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

// An ignored signal stays ignored across exec, but the kernel was never told so of SIGTRAP.
void actions_around_exec(struct thread *thread, bool before)
{
    const struct action *action = &thread->actions[SIGTRAP];
    if (action->handler == IGNORING_HANDLER && before)
        set_kernel_action(SIGTRAP, action, NULL);
    else if (action->handler == IGNORING_HANDLER)
        install(SIGTRAP, action, NULL);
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

void set_signal_mask(uint64_t mask)
{
    mask &= ~sampling_signals();
    SYS(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

bool block_signals(struct thread *thread, uint64_t *mask)
{
    uint64_t all = UINT64_MAX;
    SYS(rt_sigprocmask, SIG_SETMASK, &all, mask, sizeof all);
    if (!thread->context.pending)
        return true;
    set_signal_mask(*mask);
    return false;
}

void die_of(struct thread *thread, int signal)
{
    uint64_t all = UINT64_MAX, others = ~signal_bit(signal);
    SYS(rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all);
    leave_cache(thread);
    end_process(thread);
    set_kernel_action(signal, &(struct action){0}, NULL);
    SYS(tgkill, own_pid(), own_tid(), signal);
    SYS(rt_sigprocmask, SIG_SETMASK, &others, NULL, sizeof others);
    for (;;) // the first process of a namespace cannot signal itself to death
        SYS(exit_group, 128 + signal);
}
