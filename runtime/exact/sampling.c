#include "sampling.h"

#include "counters.h"
#include "notes.h"
#include "signals.h"

#include <time.h>

enum { SAMPLE_TAG = 0x4c757065, SYSCALL_BYTES = 2, MAX_LEAD = 64 };

void sampling_start(struct thread *thread)
{
    if (!keeps_notes())
        return;
    struct sigevent event = {
        .sigev_value.sival_int = SAMPLE_TAG, .sigev_signo = SIGTRAP, .sigev_notify = SIGEV_THREAD_ID};
    event._sigev_un._tid = bank_of(thread)->label.tid;
    struct timespec period = {(time_t)(ledger->orders.sample_ns / 1000000000),
                              (long)(ledger->orders.sample_ns % 1000000000)};
    thread->has_sample_timer = !SYS(timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &thread->sample_timer);
    if (!thread->has_sample_timer)
        refuse("the translator cannot have a timer for each thread (see ulimit -i)");
    SYS(timer_settime, thread->sample_timer, 0, &((struct itimerspec){period, period}));
}

void sampling_stop(struct thread *thread)
{
    if (thread->has_sample_timer)
        SYS(timer_delete, thread->sample_timer);
}

// The counter before a loop's head is part of that loop.
static uint32_t sampled_site(const uint8_t *code)
{
    if (!cache_holds((uint64_t)code))
        return NO_SITE;
    for (uint32_t ahead = site_around((uint64_t)code + MAX_LEAD); ahead && code_at(ahead) > code; ahead--)
        if (code_at(ahead) - sites[ahead].lead <= code)
            return ahead;
    return site_around((uint64_t)code);
}

// The kernel looks at these timers once a tick, and says how many periods it let pass.
bool take_sample(struct thread *thread, const siginfo_t *info, const uint8_t *code)
{
    if (info->si_signo != SIGTRAP || info->si_code != SI_TIMER || info->si_value.sival_int != SAMPLE_TAG)
        return false;
    uint64_t periods = 1 + (uint64_t)info->si_overrun;
    uint32_t site = sampled_site(code);
    if (site) {
        ledger->program_interrupts++;
        lock();
        bank_of(thread)->counters[counter_for_samples(site)] += periods;
        if (bank_of(thread)->label.tid != thread->pid)
            bank_of(thread)->counters[counter_for_model(site, LATER_THREAD_SAMPLES)]++;
        unlock();
    } else if (code >= interruptible_last && code <= interruptible_last + SYSCALL_BYTES) {
        ledger->kernel_samples += periods;
    } else {
        ledger->translator_samples += periods;
    }
    return true;
}
