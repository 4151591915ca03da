#include "relay.h"

#include "clock.h"
#include "witness.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { FREE = 0, IDLE = -1 };

static volatile sig_atomic_t targets[RELAY_MAX_TARGETS]; // a process id, FREE or IDLE
static volatile sig_atomic_t sheltered[RELAY_MAX_TARGETS], heard[NSIG];
static volatile sig_atomic_t interruption, condemned, insistent_signal;
static unsigned child_news = 1;
static int slots_taken;
static int alarm_bell; // an eventfd, since a handler may run in any thread
static struct sigaction former_actions[NSIG];
static sigset_t former_mask, relayed, early;
static volatile sig_atomic_t early_slot = -1;

// Faults, broken pipes and profiling timers concern this process alone.
static void choose_signals(void)
{
    static const int standard[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGABRT, SIGUSR1,  SIGUSR2, SIGALRM, SIGTERM,
                                   SIGCHLD, SIGCONT, SIGTSTP, SIGURG,  SIGWINCH, SIGXCPU, SIGPWR};
    sigemptyset(&relayed);
    for (size_t i = 0; i < sizeof standard / sizeof *standard; i++)
        sigaddset(&relayed, standard[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&relayed, number);
}

// The terminal signals its whole foreground group, and so has reached the command already. Only its hang-up
// goes to the session leader alone. An alarm is the command's, as it would have been across an exec.
static bool may_have_missed_command(int number, const siginfo_t *info)
{
    if (info->si_code <= 0)
        return true;
    return number == SIGALRM || (number == SIGHUP && getsid(0) == getpid());
}

static void stop_as_asked(void)
{
    struct sigaction ours;
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    sigaction(SIGTSTP, &former_actions[SIGTSTP], &ours);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    sigaction(SIGTSTP, &ours, NULL);
}

static void note_insistence(void)
{
    static int64_t last, last_but_one;
    int64_t now = clock_nanoseconds(CLOCK_MONOTONIC);
    if (last_but_one && now - last_but_one < INT64_C(3000000000))
        condemned = true;
    last_but_one = last;
    last = now;
}

static void pass_on(int number, siginfo_t *info, void *context)
{
    (void)context;
    int error = errno;
    bool asks_to_end = number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
    bool to_group = number != SIGCHLD && witness_saw(number, info->si_pid);
    for (int slot = 0; slot < RELAY_MAX_TARGETS && number != SIGCHLD; slot++) {
        pid_t target = targets[slot];
        if (target <= 0 || target == info->si_pid || (asks_to_end && sheltered[slot]))
            continue;
        if ((slot == early_slot && sigismember(&early, number) == 1) ||
            (may_have_missed_command(number, info) && !(to_group && getpgid(target) == getpgrp())))
            kill(target, number);
    }
    if (asks_to_end && former_actions[number].sa_handler != SIG_IGN)
        interruption = number;
    heard[number] = true;
    if (number == SIGCHLD)
        __atomic_add_fetch(&child_news, 2, __ATOMIC_RELAXED);
    if (number == insistent_signal && info->si_pid == getppid())
        note_insistence();
    if (number == SIGTSTP)
        stop_as_asked();
    eventfd_write(alarm_bell, 1);
    errno = error;
}

static int take_over(void)
{
    alarm_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (alarm_bell < 0)
        return -errno;
    interruption = 0;
    choose_signals();
    pthread_sigmask(SIG_BLOCK, &relayed, &former_mask);
    struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP};
    action.sa_mask = relayed; // the witness answers one question at a time
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&relayed, number) == 1)
            sigaction(number, &action, &former_actions[number]);
    return 0;
}

int relay_reserve(void)
{
    if (slots_taken == RELAY_MAX_TARGETS)
        return -EAGAIN;
    int status = slots_taken == 0 ? take_over() : -pthread_sigmask(SIG_BLOCK, &relayed, NULL);
    if (status < 0)
        return status;
    int slot = 0;
    while (targets[slot] != FREE)
        slot++;
    targets[slot] = IDLE;
    sheltered[slot] = false;
    slots_taken++;
    return slot;
}

void relay_shelter(int slot)
{
    sheltered[slot] = true;
}

void relay_note_early_signals(int slot)
{
    early_slot = slot;
    sigpending(&early);
}

void relay_aim(int slot, pid_t target)
{
    targets[slot] = target > 0 ? target : IDLE;
    pthread_sigmask(SIG_UNBLOCK, &relayed, NULL);
    early_slot = -1;
}

void relay_release(int slot)
{
    relay_aim(slot, 0);
    targets[slot] = FREE;
    if (--slots_taken > 0)
        return;
    pthread_sigmask(SIG_SETMASK, &former_mask, NULL);
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&relayed, number) == 1)
            sigaction(number, &former_actions[number], NULL);
    close(alarm_bell);
}

bool relay_aims_at(pid_t pid)
{
    for (int slot = 0; slot < RELAY_MAX_TARGETS; slot++)
        if (targets[slot] == pid)
            return true;
    return false;
}

void relay_restore_in_child(void)
{
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&relayed, number) == 1)
            signal(number, former_actions[number].sa_handler == SIG_IGN ? SIG_IGN : SIG_DFL);
    pthread_sigmask(SIG_SETMASK, &former_mask, NULL);
}

enum relay_waker relay_sleep(int64_t nanoseconds, int watched)
{
    struct timespec time = {nanoseconds / 1000000000, nanoseconds % 1000000000};
    struct pollfd sources[] = {{.fd = alarm_bell, .events = POLLIN}, {.fd = watched, .events = POLLIN}};
    eventfd_t rings;
    if (ppoll(sources, 2, nanoseconds < 0 ? NULL : &time, NULL) == 0)
        return RELAY_TIME;
    eventfd_read(alarm_bell, &rings);
    return sources[1].revents ? RELAY_WATCHED : RELAY_SIGNAL;
}

unsigned relay_child_news(void)
{
    return __atomic_load_n(&child_news, __ATOMIC_RELAXED);
}

int relay_take_interruption(void)
{
    return __atomic_exchange_n(&interruption, 0, __ATOMIC_RELAXED);
}

bool relay_has_heard(int number)
{
    return number > 0 && number < NSIG && heard[number];
}

void relay_condemn(void)
{
    __atomic_store_n(&condemned, true, __ATOMIC_RELAXED);
    kill(getpid(), SIGCHLD); // ends a sleep, and does nothing if no command runs
}

void relay_condemn_at_insistence(int number)
{
    insistent_signal = number;
}

bool relay_take_condemnation(void)
{
    return __atomic_exchange_n(&condemned, false, __ATOMIC_RELAXED);
}
