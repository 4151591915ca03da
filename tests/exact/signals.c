// Signals that come from outside the instruction stream.
#include "scene.h"

#include <poll.h>
#include <semaphore.h>
#include <setjmp.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <time.h>
#include <xmmintrin.h>

static _Atomic long handled;

HANDLER(count)
{
    work(1);
    handled++;
}

static long nanoseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static _Atomic long periods;

HANDLER(count_periods)
{
    count(signal, info, context);
    periods += 1 + info->si_overrun;
}

// Each period of a 2 kHz timer is delivered, or is an overrun that the kernel reports.
SCENE(timer)
{
    const long period = 500000, wanted = 600;
    timer_t timer;
    long flops = 0;
    handle(SIGALRM, count_periods, 0);
    CHECK(!timer_create(CLOCK_MONOTONIC, NULL, &timer));
    long earliest = nanoseconds();
    timer_settime(timer, 0, &(struct itimerspec){{0, period}, {0, period}}, NULL);
    long latest = nanoseconds();
    for (; periods < wanted; flops += 1000)
        work(1000);
    long before_last = nanoseconds();
    for (long seen = handled; handled < seen + 2; flops += 1000)
        work(1000);
    set_blocked(SIG_BLOCK, SIGALRM);
    CHECK(periods >= (before_last - latest) / period && periods <= (nanoseconds() - earliest) / period);
    report(flops + handled);
}

extern const char spin_start[], spin_end[];

HANDLER(leave_spin)
{
    if (REGISTERS[REG_RIP] < (greg_t)spin_start || REGISTERS[REG_RIP] >= (greg_t)spin_end)
        return;
    CHECK(REGISTERS[REG_RCX] == 0x1234);
    REGISTERS[REG_RIP] = (greg_t)spin_end;
    REGISTERS[REG_RCX] = 42;
    REGISTERS[REG_EFL] |= 1;
    ((ucontext_t *)context)->uc_mcontext.fpregs->_xmm[7].element[0] = 7;
}

// A loop that only a handler can end, by editing its context.
SCENE(edited_context)
{
    long value = 0x1234;
    int vector = 0;
    bool carry = false;
    handle(SIGALRM, leave_spin, 0);
    tick_every(1000);
    __asm__ volatile("clc; spin_start: jmp spin_start; spin_end: setc %1; movd %%xmm7, %2"
                     : "+c"(value), "=q"(carry), "=r"(vector));
    CHECK(value == 42 && carry && vector == 7);
}

HANDLER(spoil_vector_state)
{
    CHECK(_mm_getcsr() == 0x1f80);
    CHECK(!(__builtin_ia32_readeflags_u64() & 0x400));
    _mm_setcsr(0x3f80);
    __asm__ volatile("pcmpeqd %%xmm3, %%xmm3; fldz; fstp %%st" ::: "xmm3");
    handled++;
}

SCENE(vector_state)
{
    long kept = 0;
    handle(SIGALRM, spoil_vector_state, 0);
    _mm_setcsr(0x7f80);
    tick_every(200);
    __asm__ volatile("movq %2, %%xmm3; std; 1: cmpq $50, %1; jb 1b; cld; movq %%xmm3, %0"
                     : "=r"(kept)
                     : "m"(handled), "r"(0x123456789L)
                     : "xmm3");
    CHECK(kept == 0x123456789L && _mm_getcsr() == 0x7f80);
}

static int channel[2];

HANDLER(feed_third_time)
{
    if (++handled == 3)
        CHECK(write(channel[1], "x", 1) == 1);
}

SCENE(restart)
{
    char letter = 0;
    CHECK(!pipe(channel));
    handle(SIGALRM, feed_third_time, SA_RESTART);
    tick_every(2000);
    CHECK(read(channel[0], &letter, 1) == 1 && letter == 'x');
    CHECK(nanosleep(&(struct timespec){9, 0}, NULL) == -1 && errno == EINTR);
    handle(SIGALRM, feed_third_time, 0);
    CHECK(read(channel[0], &letter, 1) == -1 && errno == EINTR);
}

static sem_t answered;

HANDLER(feed)
{
    CHECK(write(channel[1], "x", 1) == 1);
}

static void *read_letters(void *rounds)
{
    char letter;
    for (long i = 0; i < (long)rounds; i++) {
        sem_post(&answered);
        work(1 + i % 3000);
        CHECK(read(channel[0], &letter, 1) == 1);
    }
    return NULL;
}

// The read ends only if the handler has run, wherever around the call its signal came.
SCENE(just_before_blocking)
{
    const long rounds = 9000;
    CHECK(!pipe(channel) && !sem_init(&answered, 0, 0));
    handle(SIGUSR1, feed, SA_RESTART);
    pthread_t reader = start_thread(read_letters, rounds);
    for (long i = 0; i < rounds; i++) {
        sem_wait(&answered);
        pthread_kill(reader, SIGUSR1);
    }
    pthread_join(reader, NULL);
}

static _Atomic long value_sum;

HANDLER(add_value)
{
    value_sum += info->si_value.sival_int;
    count(signal, info, context);
}

static void *work_until(void *wanted)
{
    long flops = 0;
    for (; handled < (long)wanted; flops += 100)
        work(100);
    return (void *)flops;
}

// Real-time signals queue, so each must arrive once, at whichever thread.
SCENE(queued)
{
    const long total = 5000;
    void *flops[2];
    handle(SIGRTMIN, add_value, 0);
    pthread_t threads[] = {start_thread(work_until, total), start_thread(work_until, total)};
    set_blocked(SIG_BLOCK, SIGRTMIN);
    for (int i = 1; i <= total; i++)
        while (sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = i}))
            sched_yield();
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], &flops[i]);
    CHECK(handled == total && value_sum == total * (total + 1) / 2);
    report(total + (long)flops[0] + (long)flops[1]);
}

static char order[16];

HANDLER(note_order)
{
    char *end = order + strlen(order);
    end[0] = signal == SIGUSR1 ? '1' : '2';
    end[1] = is_blocked(SIGUSR1) ? 'b' : '-';
    end[2] = is_blocked(SIGHUP) ? 'h' : '-';
}

SCENE(masks)
{
    sigset_t set, none;
    sigemptyset(&none);
    handle(SIGUSR1, note_order, 0);
    handle(SIGUSR2, note_order, SA_RESETHAND);
    sigfillset(&set);
    sigprocmask(SIG_SETMASK, &set, NULL);
    raise(SIGUSR1);
    raise(SIGUSR2);
    CHECK(!sigpending(&set) && sigismember(&set, SIGUSR2) && !*order);
    sigprocmask(SIG_SETMASK, &none, NULL);
    struct sigaction action;
    CHECK(!sigaction(SIGUSR2, NULL, &action) && action.sa_handler == SIG_DFL);
    handle(SIGUSR1, note_order, SA_NODEFER);
    raise(SIGUSR1);
    CHECK(!strcmp(order, "2b-1b-1--"));
}

// Each of these calls waits with a mask of its own, which the handler starts from.
SCENE(waiting_masks)
{
    sigset_t only_hangup;
    sigemptyset(&only_hangup);
    sigaddset(&only_hangup, SIGHUP);
    handle(SIGUSR2, note_order, 0);
    set_blocked(SIG_BLOCK, SIGUSR1);
    set_blocked(SIG_BLOCK, SIGUSR2);
    for (int call = 0; call < 4; call++) {
        raise(SIGUSR2);
        int result = call == 0   ? sigsuspend(&only_hangup)
                     : call == 1 ? ppoll(NULL, 0, NULL, &only_hangup)
                     : call == 2
                         ? pselect(0, NULL, NULL, NULL, NULL, &only_hangup)
                         : epoll_pwait(epoll_create1(0), &(struct epoll_event){0}, 1, -1, &only_hangup);
        CHECK(result == -1 && errno == EINTR && is_blocked(SIGUSR2) && !is_blocked(SIGHUP));
    }
    CHECK(!strcmp(order, "2-h2-h2-h2-h"));
}

// The signals that the translator needs for itself are blocked, waited for and ignored like any other.
SCENE(fault_signals_sent)
{
    const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        sigset_t set;
        siginfo_t info;
        handle(signals[i], count, 0);
        set_blocked(SIG_BLOCK, signals[i]);
        kill(getpid(), signals[i]);
        CHECK(handled == (long)i && is_blocked(signals[i]) && !sigpending(&set));
        CHECK(sigwaitinfo(&set, &info) == signals[i] && info.si_pid == getpid());
        raise(signals[i]);
        set_blocked(SIG_UNBLOCK, signals[i]);
        CHECK(handled == (long)i + 1);
        signal(signals[i], SIG_IGN);
        raise(signals[i]);
    }
}

static char alternate[1 << 16];

HANDLER(check_stack)
{
    stack_t now;
    CHECK((char *)&now > alternate && (char *)&now < alternate + sizeof alternate);
    CHECK(!sigaltstack(NULL, &now) && now.ss_flags == SS_ONSTACK);
    CHECK(sigaltstack(&now, NULL) == -1 && errno == EPERM);
    if (++handled < 3)
        raise(signal);
}

SCENE(alternate_stack)
{
    stack_t old;
    CHECK(!sigaltstack(&(stack_t){alternate, 0, sizeof alternate}, &old) && old.ss_flags == SS_DISABLE);
    handle(SIGUSR1, check_stack, SA_ONSTACK | SA_NODEFER);
    raise(SIGUSR1);
    CHECK(handled == 3);
}

static sigjmp_buf escape;

HANDLER(jump_out)
{
    count(signal, info, context);
    siglongjmp(escape, 1);
}

__attribute__((noinline)) static long descend(long depth)
{
    volatile long kept = depth;
    return depth ? descend(depth - 1) + kept : 0;
}

SCENE(long_jumps)
{
    handle(SIGALRM, jump_out, 0);
    if (!sigsetjmp(escape, 1))
        tick_every(200);
    while (handled < 300)
        CHECK(descend(40) == 820);
    set_blocked(SIG_BLOCK, SIGALRM);
    report(handled);
}

static void note_cancelled(void *flag)
{
    *(bool *)flag = true;
}

static void *wait_for_ever(void *flag)
{
    pthread_cleanup_push(note_cancelled, flag);
    sem_post(&answered);
    pause();
    pthread_cleanup_pop(false);
    return NULL;
}

// The C library unwinds through the signal's frame.
SCENE(cancel)
{
    bool cancelled = false;
    sem_init(&answered, 0, 0);
    pthread_t thread = start_thread(wait_for_ever, (long)&cancelled);
    sem_wait(&answered);
    usleep(2000);
    pthread_cancel(thread);
    CHECK(!pthread_join(thread, NULL) && cancelled);
}

SCENE(stop_and_continue)
{
    int status = 0;
    pid_t child = fork();
    if (!child) {
        raise(SIGSTOP);
        work(10);
        pause();
    }
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    kill(child, SIGTERM);
    kill(child, SIGCONT);
    CHECK(status_of(child) == 128 + SIGTERM);
}

// Threads and processes start and end while signals rain.
SCENE(storm)
{
    handle(SIGALRM, count, SA_RESTART);
    tick_every(100);
    for (int i = 0; i < 200; i++) {
        pthread_t thread = start_thread(working_thread, 1000);
        pid_t child = fork();
        if (!child) {
            work(500);
            _exit(7);
        }
        CHECK(status_of(child) == 7 && !pthread_join(thread, NULL));
    }
    set_blocked(SIG_BLOCK, SIGALRM);
    report(200 * 1500 + handled);
}
