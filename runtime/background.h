// Threads that work beside a script.
#pragma once

#include <pthread.h>
#include <signal.h>

// It takes no signal, so that each reaches the thread that waits for it. Returns 0 or a negative errno.
static inline int background_start(pthread_t *thread, const pthread_attr_t *attributes,
                                   void *(*routine)(void *), void *argument)
{
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &former);
    int error = pthread_create(thread, attributes, routine, argument);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return -error;
}
