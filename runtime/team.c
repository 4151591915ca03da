#include "team.h"

#include "affinity.h"
#include "clock.h"
#include "counter.h"
#include "marker/marker.h"
#include "probe.h"
#include "routines.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { APART = 128, SIGNAL_STACK_BYTES = 1 << 16, THREAD_STACK_BYTES = 1 << 20, BREAK_OFF = SIGILL };

struct member {
    _Alignas(APART) struct team_job job;
    struct team *team;
    struct team_sample *samples;
    pthread_t thread;
    sem_t go;
    int cycle_counter;
    atomic_bool in_routine;
    sigjmp_buf escape;
};

struct team {
    struct team_plan plan;
    size_t count;
    bool crowded, count_cycles;
    sem_t done;
    atomic_bool ending;
    atomic_int status, crash_signal;
    atomic_size_t working;
    _Alignas(APART) atomic_size_t arrivals;
    struct member members[];
};

static const char REGION[] = "bench";
static const int faults[] = {SIGILL, SIGSEGV, SIGBUS, SIGFPE, SIGTRAP};
static struct sigaction former_actions[NSIG];
static int teams;
static _Thread_local struct member *self;

// Users write routines, so a crash in one is an error to report and not the end of the process.
static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (self && self->in_routine)
        siglongjmp(self->escape, number);
    if (self && info->si_code == SI_TKILL)
        return; // the routine ended before it could be broken off
    sigaction(number, &former_actions[number], NULL);
    raise(number);
}

static void catch_faults(bool wanted)
{
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        if (wanted)
            sigaction(faults[i], &action, &former_actions[faults[i]]);
        else
            sigaction(faults[i], &former_actions[faults[i]], NULL);
}

static bool given_up(const struct team *team)
{
    return team->ending || team->status != 0;
}

// Spins, since waking from a sleep takes longer than many routines do.
static void meet(struct team *team, size_t round)
{
    team->arrivals++;
    while (team->arrivals < (round + 1) * team->count && !given_up(team))
        if (team->crowded)
            sched_yield();
        else
            routine_pause();
}

static struct counter_reading read_cycles(void)
{
    struct counter_reading reading = {0};
    if (self->cycle_counter >= 0)
        counter_read(self->cycle_counter, &reading);
    return reading;
}

static void run_round(struct team *team, size_t round)
{
    const struct team_plan *plan = &team->plan;
    struct team_sample sample = {0};
    meet(team, round);
    if (plan->marked)
        marker_start(REGION);
    int64_t cpu_before = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    struct counter_reading before = read_cycles();
    self->in_routine = true;
    sample.start = clock_nanoseconds(CLOCK_MONOTONIC);
    int status =
        given_up(team) ? 0 : self->job.routine(&self->job, plan->repeats + (round < plan->longer_rounds));
    sample.end = clock_nanoseconds(CLOCK_MONOTONIC);
    self->in_routine = false;
    struct counter_reading after = read_cycles();
    sample.cpu_time = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    if (plan->marked)
        marker_stop(REGION);
    if (after.running - before.running == after.enabled - before.enabled)
        sample.cycles = after.value - before.value;
    if (plan->probe && sample.cycles == 0)
        probe_clock(-1, &sample.clock);
    self->samples[round] = sample;
    if (status < 0)
        team->status = status;
}

static void run_plan(struct team *team)
{
    int crash = sigsetjmp(self->escape, true);
    if (crash) {
        self->in_routine = false;
        team->crash_signal = crash;
        team->status = -EFAULT;
        return;
    }
    if (team->plan.marked)
        marker_register(REGION);
    for (size_t round = 0; round < team->plan.rounds && !given_up(team); round++)
        run_round(team, round);
}

static void *serve(void *member)
{
    self = member;
    struct team *team = self->team;
    char signal_stack[SIGNAL_STACK_BYTES];
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    struct counter_request cycles = {
        .type = PERF_TYPE_HARDWARE, .config = {PERF_COUNT_HW_CPU_CYCLES}, .cpu = -1, .user_only = true};
    self->cycle_counter = team->count_cycles ? counter_open(&cycles) : -1;
    while (!team->ending) {
        if (sem_wait(&self->go) != 0 || team->ending)
            continue;
        run_plan(team);
        if (--team->working == 0)
            sem_post(&team->done);
    }
    if (self->cycle_counter >= 0)
        close(self->cycle_counter);
    routine_forget_counter();
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    return NULL;
}

static int add_member(struct team *team, int cpu)
{
    struct affinity mask;
    int status = affinity_of_list(&mask, &cpu, 1);
    if (status < 0)
        return status;
    struct member *member = &team->members[team->count];
    member->team = team;
    sem_init(&member->go, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    status = -pthread_create(&member->thread, &attributes, serve, member);
    pthread_attr_destroy(&attributes);
    if (status < 0)
        return status;
    team->count++;
    // Only now, so that it prevails over a wrapper that pins new threads.
    return -pthread_setaffinity_np(member->thread, sizeof mask.bits, mask.bits);
}

int team_start(struct team **started, const int *cpus, size_t count, bool count_cycles)
{
    size_t size = sizeof(struct team) + count * sizeof(struct member);
    struct team *team = aligned_alloc(APART, size);
    if (!team)
        return -ENOMEM;
    memset(team, 0, size);
    team->count_cycles = count_cycles;
    sem_init(&team->done, 0, 0);
    struct affinity distinct;
    int status = affinity_of_list(&distinct, cpus, count);
    team->crowded = (size_t)CPU_COUNT_S(sizeof distinct.bits, distinct.bits) < count;
    if (teams++ == 0)
        catch_faults(true);

    sigset_t others, before;
    sigfillset(&others);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&others, faults[i]);
    pthread_sigmask(SIG_SETMASK, &others, &before);
    for (size_t i = 0; i < count && status == 0; i++)
        status = add_member(team, cpus[i]);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (status < 0)
        team_end(team);
    else
        *started = team;
    return status;
}

struct team_job *team_job(struct team *team, size_t member)
{
    return &team->members[member].job;
}

int team_begin(struct team *team, const struct team_plan *plan)
{
    for (struct member *member = team->members; member < team->members + team->count; member++) {
        free(member->samples);
        member->samples = calloc(plan->rounds, sizeof *member->samples);
        if (!member->samples)
            return -ENOMEM;
    }
    team->plan = *plan;
    team->status = 0;
    team->arrivals = 0;
    team->working = team->count;
    for (size_t i = 0; i < team->count; i++)
        sem_post(&team->members[i].go);
    return 0;
}

int team_wait(struct team *team, int64_t nanoseconds)
{
    int64_t until = clock_nanoseconds(CLOCK_MONOTONIC) + nanoseconds;
    struct timespec time = {until / 1000000000, until % 1000000000};
    return sem_clockwait(&team->done, CLOCK_MONOTONIC, &time) == 0 ? team->status : -ETIMEDOUT;
}

size_t team_rounds_done(const struct team *team)
{
    size_t begun = team->arrivals / team->count;
    return begun > 0 ? begun - 1 : 0;
}

int team_crash_signal(const struct team *team)
{
    return team->crash_signal;
}

const struct team_sample *team_samples(const struct team *team, size_t member)
{
    return team->members[member].samples;
}

void team_end(struct team *team)
{
    team->ending = true;
    for (struct member *member = team->members; member < team->members + team->count; member++) {
        if (member->in_routine)
            pthread_kill(member->thread, BREAK_OFF);
        sem_post(&member->go);
    }
    for (struct member *member = team->members; member < team->members + team->count; member++) {
        pthread_join(member->thread, NULL);
        free(member->samples);
    }
    if (--teams == 0)
        catch_faults(false);
    free(team);
}
