// Pinned threads that start together and time a routine. Functions that return int give 0 or a negative
// errno.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TEAM_ARGUMENTS = 48 };

struct team_job;
typedef int team_routine(struct team_job *job, uint64_t repeats);

// What one member does. Generated code relies on the arguments being first.
struct team_job {
    uint64_t arguments[TEAM_ARGUMENTS];
    double value;
    team_routine *routine;
};

struct team_plan {
    size_t rounds;
    uint64_t repeats;     // in each round
    size_t longer_rounds; // so many rounds, the first ones, have one repeat more
    bool probe;           // time the core clock after each round that no counter covered
    bool marked;          // each round is a call of the marker region "bench"
};

// One member's part in one round.
struct team_sample {
    int64_t start, end, cpu_time; // nanoseconds
    uint64_t cycles;              // 0 if they were not counted
    double clock;                 // in Hz; 0 if it was not probed
};

struct team;

// A CPU may be listed more than once.
int team_start(struct team **team, const int *cpus, size_t count, bool count_cycles);

// Jobs are filled in while the team is idle, and keep what a routine stores in them.
struct team_job *team_job(struct team *team, size_t member);
int team_begin(struct team *team, const struct team_plan *plan);

// Gives -ETIMEDOUT while the work goes on, -EFAULT if a routine crashed, or what a routine failed with.
int team_wait(struct team *team, int64_t nanoseconds);

size_t team_rounds_done(const struct team *team);
int team_crash_signal(const struct team *team);
const struct team_sample *team_samples(const struct team *team, size_t member);

// Also breaks off a routine that is running.
void team_end(struct team *team);
