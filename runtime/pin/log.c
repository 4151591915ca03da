#include "log.h"

#include "../affinity.h"
#include "../shared.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STAT_SIZE = 2048, LINE_SIZE = 32 + 5 * AFFINITY_MAX_CPUS + STAT_SIZE };

static char *log_address;
static pthread_key_t ending;

// No descriptor is kept, since the program may close or count them. One write keeps lines from mixing.
void log_task(pid_t process, pid_t thread)
{
    if (!log_address)
        return;
    int former_errno = errno, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    struct affinity mask;
    char path[64], *line = malloc(LINE_SIZE);
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", process, thread);
    int stat = open(path, O_RDONLY | O_CLOEXEC), log = shared_open(log_address, O_WRONLY | O_APPEND);
    if (line && stat >= 0 && log >= 0 && affinity_get(thread, &mask) == 0) {
        int length = sprintf(line, "%d ", process);
        for (int cpu = 0, left = CPU_COUNT_S(sizeof mask.bits, mask.bits); left > 0; cpu++)
            if (affinity_has(&mask, cpu))
                length += sprintf(line + length, "%d%c", cpu, --left > 0 ? ',' : ' ');
        ssize_t more = read(stat, line + length, STAT_SIZE);
        if (more > 0)
            (void)!write(log, line, length + more);
    }
    if (stat >= 0)
        close(stat);
    if (log >= 0)
        close(log);
    free(line);
    pthread_setcancelstate(cancellation, NULL);
    errno = former_errno;
}

void log_thread(void)
{
    if (log_address) // spares the two system calls
        log_task(getpid(), gettid());
}

static void log_ending_thread(void *unused)
{
    (void)unused;
    log_thread();
}

// Threads that still live when the process exits, such as OpenMP's, never end by themselves.
__attribute__((destructor)) static void log_remaining_threads(void)
{
    DIR *tasks = log_address ? opendir("/proc/self/task") : NULL;
    if (!tasks)
        return;
    for (struct dirent *entry; (entry = readdir(tasks));)
        if (entry->d_name[0] != '.')
            log_task(getpid(), (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(tasks);
}

void log_open(const char *address)
{
    if (address && pthread_key_create(&ending, log_ending_thread) == 0)
        log_address = strdup(address);
}

void log_at_thread_end(void)
{
    if (log_address)
        pthread_setspecific(ending, &ending);
}

struct log_start *log_new_start(struct log_start start)
{
    struct log_start *copy = log_address ? malloc(sizeof start) : NULL;
    if (copy)
        *copy = start;
    return copy;
}

static struct log_start begin_thread(void *copy)
{
    struct log_start start = *(struct log_start *)copy;
    free(copy);
    log_at_thread_end();
    return start;
}

void *log_run_pthread(void *start)
{
    struct log_start own = begin_thread(start);
    return own.routine(own.argument);
}

int log_run_c11(void *start)
{
    struct log_start own = begin_thread(start);
    return own.c11_routine(own.argument);
}
