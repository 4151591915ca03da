// Prints the seconds of one START and STOP. Arguments: pairs, regions, threads, and steps of work in and
// between the regions, which are subtracted.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef WITH_PAPI
#include <papi.h>
#define LIKWID_MARKER_INIT
#define LIKWID_MARKER_THREADINIT
#define LIKWID_MARKER_CLOSE PAPI_hl_stop()
#define LIKWID_MARKER_START(name) (PAPI_hl_region_begin(name) == PAPI_OK ? (void)0 : exit(1))
#define LIKWID_MARKER_STOP(name) PAPI_hl_region_end(name)
#elif defined WITH_READ // the least that a marker on read() can cost
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>
static struct perf_event_attr attr = {
    .type = PERF_TYPE_SOFTWARE, .size = sizeof attr, .config = PERF_COUNT_SW_TASK_CLOCK, .exclude_kernel = 1};
static _Thread_local long event, count;
#define LIKWID_MARKER_INIT
#define LIKWID_MARKER_THREADINIT event = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0)
#define LIKWID_MARKER_CLOSE
#define LIKWID_MARKER_START(name) (read(event, &count, sizeof count) > 0 ? (void)0 : exit(1))
#define LIKWID_MARKER_STOP LIKWID_MARKER_START
#else
#define LIKWID_PERFMON
#include <likwid-marker.h>
#endif

enum { MAX_REGIONS = 1000, MAX_THREADS = 8, ROUNDS = 5 };

static long pairs, regions, steps;
static char names[MAX_REGIONS][16];

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline void work(void)
{
    for (long step = 0, value = 1; step < steps; step++) {
        value *= value;
        __asm__ volatile("" : "+r"(value));
    }
}

static double least_seconds(int marked)
{
    double least = 1e9;
    for (int round = 0; round < ROUNDS; round++) {
        double start = now();
        for (long i = 0, region = 0; i < pairs; i++, region = region + 1 == regions ? 0 : region + 1) {
            if (marked)
                LIKWID_MARKER_START(names[region]);
            work();
            if (marked)
                LIKWID_MARKER_STOP(names[region]);
            work();
        }
        double seconds = (now() - start) / (double)pairs;
        least = seconds < least ? seconds : least;
    }
    return least;
}

static void *time_pairs(void *seconds)
{
    LIKWID_MARKER_THREADINIT;
    *(double *)seconds = least_seconds(1) - (steps ? least_seconds(0) : 0);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    pairs = atol(argv[1]), regions = atol(argv[2]), steps = atol(argv[4]);
    long threads = atol(argv[3]);
    for (long i = 0; i < regions; i++)
        snprintf(names[i], sizeof *names, "region%04d", (int)i % MAX_REGIONS);
    pthread_t team[MAX_THREADS];
    double seconds[MAX_THREADS];
    LIKWID_MARKER_INIT;
    for (long i = 1; i < threads; i++)
        pthread_create(&team[i], NULL, time_pairs, &seconds[i]);
    time_pairs(&seconds[0]);
    for (long i = 1; i < threads; i++) {
        pthread_join(team[i], NULL);
        seconds[0] = seconds[i] > seconds[0] ? seconds[i] : seconds[0];
    }
    printf("pair %g\n", seconds[0]);
    LIKWID_MARKER_CLOSE;
    return 0;
}
