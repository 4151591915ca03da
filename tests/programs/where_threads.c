// Prints the CPUs of the main thread, and of one new thread for each letter of the argument: p is a plain
// pthread, a is one with attributes (the same for all), c is a C11 thread and f a forked child.
#include "where.h"

#include <pthread.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

static void *run_pthread(void *unused)
{
    print_own_cpus();
    return unused;
}

static int run_c11(void *unused)
{
    return run_pthread(unused) != NULL;
}

static void run_child(void)
{
    fflush(stdout);
    if (fork() == 0) {
        print_own_cpus();
        _exit(fflush(stdout));
    }
    wait(NULL);
}

int main(int argc, char **argv)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    print_own_cpus();
    for (const char *kind = argc > 1 ? argv[1] : ""; *kind; kind++) {
        pthread_t thread;
        thrd_t c11;
        if (*kind == 'f')
            run_child();
        else if (*kind == 'c' && thrd_create(&c11, run_c11, NULL) == thrd_success)
            thrd_join(c11, NULL);
        else if (pthread_create(&thread, *kind == 'a' ? &attributes : NULL, run_pthread, NULL) == 0)
            pthread_join(thread, NULL);
    }
    return 0;
}
