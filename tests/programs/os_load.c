// Usage: os_load PAGES SLEEPS MILLISECONDS. A thread and a forked child each do all of this: fault in PAGES
// pages by touching and as many inside a system call, sleep SLEEPS times, and compute for MILLISECONDS.
// With a fourth argument, it then prints how often all its tasks slept, and their CPU seconds.
#include "runtime/clock.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void *work(void *arguments)
{
    char **argv = arguments;
    long page = sysconf(_SC_PAGESIZE), size = strtol(argv[1], NULL, 10) * page;
    char *memory = mmap(NULL, 2 * size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, 2 * size, MADV_NOHUGEPAGE);
    for (long at = 0; at < size; at += page)
        memory[at] = 1;
    // The child's SIGCHLD can cut a read short, if it came while pthread_create blocked all signals.
    int zeros = open("/dev/zero", O_RDONLY);
    for (long done = 0, more; done < size; done += more)
        if ((more = read(zeros, memory + size + done, size - done)) < 0)
            exit(2);
    for (long sleeps = strtol(argv[2], NULL, 10); sleeps > 0; sleeps--)
        usleep(200);
    int64_t end = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) + strtol(argv[3], NULL, 10) * 1000000;
    while (clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) < end)
        ;
    return NULL;
}

static double cpu_seconds(const struct rusage *usage)
{
    return (double)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) +
           (double)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) / 1e6;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc < 4)
        return 2;
    struct rusage before, own, child;
    getrusage(RUSAGE_SELF, &before); // what came before the exec is not the load's
    if (fork() == 0)
        return work(argv) != NULL;
    pthread_create(&thread, NULL, work, argv);
    pthread_join(thread, NULL);
    wait3(NULL, 0, &child);
    getrusage(RUSAGE_SELF, &own);
    if (argc > 4)
        printf("%ld %f\n", own.ru_nvcsw - before.ru_nvcsw + child.ru_nvcsw,
               cpu_seconds(&own) - cpu_seconds(&before) + cpu_seconds(&child));
    return 0;
}
