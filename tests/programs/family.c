// Process trees of known shape, for `lupe tree` and for attaching.
#include "../../runtime/clock.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void burn(double seconds)
{
    int64_t end = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) + (int64_t)(seconds * 1e9);
    while (clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) < end) {
    }
}

static void touch(size_t pages)
{
    size_t page = (size_t)getpagesize();
    char *memory = mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < pages; i++)
        memory[i * page] = 1;
}

static void *work(void *name)
{
    prctl(PR_SET_NAME, name);
    burn(0.03);
    return NULL;
}

static void *replace(void *unused)
{
    execlp("sh", "sh", "-c", "exit 7", NULL);
    return unused;
}

// Outlives the main thread, until standard input ends.
static void *outlive(void *unused)
{
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;) {
    }
    return unused;
}

// The child does much and the parent little, and then the other way round.
static int uneven(void)
{
    if (fork() == 0) {
        prctl(PR_SET_NAME, "heavy");
        touch(8192);
        burn(0.1);
        _exit(3);
    }
    wait(NULL);
    touch(2048);
    burn(0.03);
    if (fork() == 0)
        execlp("true", "true", NULL);
    wait(NULL);
    return 0;
}

// Each of several parents starts its share of short children, so that their events cross.
static int many(long count)
{
    enum { PARENTS = 4 };
    for (int parent = 0; parent < PARENTS; parent++)
        if (fork() == 0) {
            for (long i = 0; i < count / PARENTS; i++) {
                if (fork() == 0)
                    _exit(0);
                wait(NULL);
            }
            _exit(0);
        }
    while (wait(NULL) > 0) {
    }
    return 0;
}

static int chain(long depth)
{
    while (depth-- > 0 && fork() == 0) {
    }
    wait(NULL);
    return 0;
}

static int stop_and_go(void)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        for (raise(SIGSTOP);;)
            pause();
    if (waitpid(child, &status, WUNTRACED) != child || !WIFSTOPPED(status))
        return 1;
    kill(child, SIGKILL);
    return waitpid(child, &status, 0) != child || WTERMSIG(status) != SIGKILL;
}

static int ignore_signals(long count)
{
    while (count-- > 0)
        raise(SIGWINCH);
    return 0;
}

int main(int argc, char **argv)
{
    pthread_t threads[2];
    const char *mode = argc > 1 ? argv[1] : "", *operand = argc > 2 ? argv[2] : "0";
    if (strcmp(mode, "uneven") == 0)
        return uneven();
    if (strcmp(mode, "many") == 0)
        return many(strtol(operand, NULL, 10));
    if (strcmp(mode, "chain") == 0)
        return chain(strtol(operand, NULL, 10));
    if (strcmp(mode, "stop") == 0)
        return stop_and_go();
    if (strcmp(mode, "signals") == 0)
        return ignore_signals(strtol(operand, NULL, 10));
    if (strcmp(mode, "name") == 0)
        return prctl(PR_SET_NAME, operand);
    if (strcmp(mode, "replace") == 0 && pthread_create(&threads[0], NULL, replace, NULL) == 0)
        pause();
    if (strcmp(mode, "headless") == 0 && pthread_create(&threads[0], NULL, outlive, NULL) == 0)
        pthread_exit(NULL);
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, work, "worker");
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
