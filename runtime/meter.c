#include "meter.h"

#include "background.h"
#include "clock.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SECOND = 1000000000, PERIOD = SECOND / 10 };

struct meter {
    struct meter_request request;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t bell;
    bool closing, was_reset;
    int status; // of the latest look
    double last, total;
    int64_t last_time;
    char path[];
};

static int look(const struct meter *meter, double *value)
{
    if (meter->request.reading)
        return gpu_read(meter->request.device, meter->request.reading, value);
    int fd = open(meter->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    char text[32] = "", *end;
    int status = read(fd, text, sizeof text - 1) < 0 ? -errno : 0;
    close(fd);
    *value = (double)strtoll(text, &end, 10);
    return status == 0 && end == text ? -ENODATA : status;
}

static double level_total(const struct meter *meter, int64_t now)
{
    return meter->total + meter->last * (double)(now - meter->last_time) / SECOND;
}

// Called with the lock held.
static void advance(struct meter *meter)
{
    // A level may take 20 ms to read, and a reader of the total should not wait for that.
    // Two looks at a counter must not overtake each other, or the later one would seem a wrap.
    double value = 0;
    if (meter->request.level)
        pthread_mutex_unlock(&meter->lock);
    int status = look(meter, &value);
    if (meter->request.level)
        pthread_mutex_lock(&meter->lock);
    meter->status = status;
    if (status != 0)
        return;
    if (meter->request.level) {
        int64_t now = clock_nanoseconds(CLOCK_MONOTONIC);
        meter->total = level_total(meter, now);
        meter->last_time = now;
    } else {
        double step = value - meter->last + (value < meter->last ? meter->request.range : 0);
        meter->was_reset |= step < 0;
        meter->total += step;
    }
    meter->last = value;
}

static void *watch(void *argument)
{
    struct meter *meter = argument;
    pthread_mutex_lock(&meter->lock);
    while (!meter->closing) {
        // All meters wake at the same instants, which disturbs an idle machine least.
        int64_t next = (clock_nanoseconds(CLOCK_MONOTONIC) / PERIOD + 1) * PERIOD;
        struct timespec until = {next / SECOND, next % SECOND};
        if (pthread_cond_clockwait(&meter->bell, &meter->lock, CLOCK_MONOTONIC, &until) == ETIMEDOUT)
            advance(meter);
    }
    pthread_mutex_unlock(&meter->lock);
    return NULL;
}

int meter_open(struct meter **opened, const struct meter_request *request)
{
    size_t size = request->path ? strlen(request->path) + 1 : 0;
    struct meter *meter = malloc(sizeof *meter + size);
    if (!meter)
        return -ENOMEM;
    *meter = (struct meter){
        .request = *request, .lock = PTHREAD_MUTEX_INITIALIZER, .bell = PTHREAD_COND_INITIALIZER};
    if (request->path)
        meter->request.path = memcpy(meter->path, request->path, size);
    int status = look(meter, &meter->last);
    meter->last_time = clock_nanoseconds(CLOCK_MONOTONIC);
    meter->total = request->level ? 0 : meter->last;
    status = status != 0 ? status : background_start(&meter->thread, NULL, watch, meter);
    if (status == 0)
        *opened = meter;
    else
        free(meter);
    return status;
}

int meter_read(struct meter *meter, double *total, double *time)
{
    pthread_mutex_lock(&meter->lock);
    if (!meter->request.level)
        advance(meter);
    int64_t now = clock_nanoseconds(CLOCK_MONOTONIC);
    *total = meter->request.level ? level_total(meter, now) : meter->total;
    *time = (double)now / SECOND;
    int status = meter->was_reset ? -ERANGE : meter->status;
    pthread_mutex_unlock(&meter->lock);
    return status;
}

void meter_close(struct meter *meter)
{
    pthread_mutex_lock(&meter->lock);
    meter->closing = true;
    pthread_cond_signal(&meter->bell);
    pthread_mutex_unlock(&meter->lock);
    pthread_join(meter->thread, NULL);
    free(meter);
}
