#include "threads.h"

#include <err.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct worker {
    pthread_t thread;
    multiply_function *multiply;
    const struct product *product;
    struct range rows;
};

static struct range share(const struct product *product, size_t thread, size_t threads)
{
    size_t n = product->c.n;
    return (struct range){n * thread / threads, n * (thread + 1) / threads};
}

static void *work(void *argument)
{
    const struct worker *worker = argument;
    worker->multiply(worker->product, worker->rows);
    return NULL;
}

void run_with_pthreads(multiply_function *multiply, const struct product *product, int threads)
{
    struct worker *workers = calloc(threads, sizeof *workers);
    if (!workers)
        err(EXIT_FAILURE, "cannot start %d threads", threads);
    for (int t = 1; t < threads; t++) {
        workers[t] =
            (struct worker){.multiply = multiply, .product = product, .rows = share(product, t, threads)};
        int error = pthread_create(&workers[t].thread, NULL, work, &workers[t]);
        if (error)
            errx(EXIT_FAILURE, "cannot start thread %d of %d: %s", t + 1, threads, strerror(error));
    }
    multiply(product, share(product, 0, threads));
    for (int t = 1; t < threads; t++)
        pthread_join(workers[t].thread, NULL);
    free(workers);
}

void run_with_openmp(multiply_function *multiply, const struct product *product, int threads)
{
#pragma omp parallel num_threads(threads)
    multiply(product, share(product, omp_get_thread_num(), omp_get_num_threads()));
}
