// LIKWID's timers, on the markers' clock.
#include "bindings/include/likwid/likwid.h"
#include "runtime/marker/board.h"
#include "runtime/marker/ticks.h"

#include <pthread.h>
#include <unistd.h>

enum { CALIBRATION_MICROSECONDS = 2000 }; // gives the rate to a few parts in a million

static pthread_once_t once = PTHREAD_ONCE_INIT;
static bool by_counter;
static uint64_t hertz = 1000000000;

static void calibrate(void)
{
    by_counter = board_has_steady_counter();
    if (!by_counter)
        return;
    struct board_clock first = board_both_clocks();
    usleep(CALIBRATION_MICROSECONDS);
    struct board_clock last = board_both_clocks();
    hertz =
        (uint64_t)(1e9 * (double)(last.ticks - first.ticks) / (double)(last.nanoseconds - first.nanoseconds));
}

void timer_init(void)
{
    pthread_once(&once, calibrate);
}

uint64_t timer_getCycleClock(void)
{
    timer_init();
    return hertz;
}

uint64_t timer_getCpuClock(void)
{
    return timer_getCycleClock();
}

void timer_start(TimerData *timer)
{
    int cpu;
    timer_init();
    timer->start.int64 = ticks_now(by_counter, &cpu);
}

void timer_stop(TimerData *timer)
{
    int cpu;
    timer->stop.int64 = ticks_now(by_counter, &cpu);
}

void timer_reset(TimerData *timer)
{
    timer->start.int64 = timer->stop.int64 = 0;
}

uint64_t timer_printCycles(const TimerData *timer)
{
    return timer->stop.int64 > timer->start.int64 ? timer->stop.int64 - timer->start.int64 : 0;
}

double timer_print(const TimerData *timer)
{
    return (double)timer_printCycles(timer) / (double)timer_getCycleClock();
}
