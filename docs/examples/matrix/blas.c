#include "blas.h"

#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROW_MAJOR = 101, NO_TRANSPOSE = 111 }; // fixed by the CBLAS standard

static void (*dgemm)(int order, int transpose_a, int transpose_b, int m, int n, int k, double alpha,
                     const double *a, int stride_a, const double *b, int stride_b, double beta, double *c,
                     int stride_c);

void load_blas(const char *library, int threads)
{
    static const char *const variables[] = {"OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS",
                                            "OMP_NUM_THREADS"};
    char count[16];
    snprintf(count, sizeof count, "%d", threads);
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        setenv(variables[i], count, 1);

    void *handle = dlopen(library, RTLD_NOW | RTLD_GLOBAL);
    if (!handle)
        errx(EXIT_FAILURE, "%s\nInstall OpenBLAS, or name another CBLAS library with -b.", dlerror());
    dgemm = dlsym(handle, "cblas_dgemm");
    if (!dgemm)
        errx(EXIT_FAILURE, "%s is no CBLAS library: it has no cblas_dgemm", library);

    // OpenBLAS caps its variable at the CPUs of the calling thread, and a pinned thread has only one.
    void (*set_threads)(int) = dlsym(handle, "openblas_set_num_threads");
    if (set_threads)
        set_threads(threads);
}

void multiply_blas(const struct product *product)
{
    const struct matrix *a = &product->a, *b = &product->b, *c = &product->c;
    int n = (int)c->n;
    dgemm(ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, n, n, n, 1, a->elements, (int)a->stride, b->elements,
          (int)b->stride, 0, c->elements, (int)c->stride);
}
