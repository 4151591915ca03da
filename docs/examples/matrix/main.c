// A matrix product in six kernels, each of which mends a fault of the one before.
#include "blas.h"
#include "threads.h"

#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifndef BLAS_LIBRARY
#define BLAS_LIBRARY "libopenblas.so.0"
#endif

enum { SERIAL_KERNEL = 0, DEFAULT_KERNEL = 4, BLAS_KERNEL = 5 };
enum { DEFAULT_SIZE = 2048, MAX_SIZE = 100000, MAX_THREADS = 4096, EXIT_USAGE = 2 };

static const struct kernel {
    const char *name;
    multiply_function *multiply;
    enum layout layout;
} kernels[] = {
    {"serial", multiply_naive, PLAIN},
    {"threaded", multiply_naive, PLAIN},
    {"interchanged and vectorized", multiply_interchanged, PLAIN},
    {"blocked and aligned", multiply_blocked, ALIGNED},
    {"transposed and unrolled", multiply_unrolled, ALIGNED},
    {"BLAS", NULL, ALIGNED},
};

struct options {
    int kernel, size, threads;
    bool openmp;
    const char *library;
};

static void print_usage(void)
{
    printf("Usage: matrix [-k KERNEL] [-n SIZE] [-t THREADS] [-p pthreads|openmp] [-b LIBRARY]\n"
           "Multiplies two square matrices of doubles, and checks the result.\n\n"
           "  -k KERNEL   how to multiply (default %d)\n",
           DEFAULT_KERNEL);
    for (int k = 0; k <= BLAS_KERNEL; k++)
        printf("                %d  %s\n", k, kernels[k].name);
    printf("  -n SIZE     rows and columns (default %d)\n"
           "  -t THREADS  for kernels 1 to 5 (default: OMP_NUM_THREADS, or one for each CPU)\n"
           "  -p MODEL    the threads of kernels 1 to 4: pthreads (default) or openmp\n"
           "  -b LIBRARY  the CBLAS library of kernel 5 (default %s)\n",
           DEFAULT_SIZE, BLAS_LIBRARY);
}

static int parse_number(const char *what, const char *text, int least, int most)
{
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number < least || number > most)
        errx(EXIT_USAGE, "the %s must be a whole number from %d to %d, not '%s'", what, least, most, text);
    return (int)number;
}

static struct options parse_options(int argc, char **argv)
{
    static const struct option long_options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    struct options options = {DEFAULT_KERNEL, DEFAULT_SIZE, omp_get_max_threads(), false, BLAS_LIBRARY};
    for (int letter; (letter = getopt_long(argc, argv, "k:n:t:p:b:h", long_options, NULL)) != -1;) {
        switch (letter) {
        case 'k':
            options.kernel = parse_number("kernel", optarg, 0, BLAS_KERNEL);
            break;
        case 'n':
            options.size = parse_number("size", optarg, 1, MAX_SIZE);
            break;
        case 't':
            options.threads = parse_number("thread count", optarg, 1, MAX_THREADS);
            break;
        case 'p':
            options.openmp = strcasecmp(optarg, "openmp") == 0;
            if (!options.openmp && strcasecmp(optarg, "pthreads") != 0)
                errx(EXIT_USAGE, "the thread model must be pthreads or openmp, not '%s'", optarg);
            break;
        case 'b':
            options.library = optarg;
            break;
        case 'h':
            print_usage();
            exit(EXIT_SUCCESS);
        default:
            errx(EXIT_USAGE, "-h lists the options");
        }
    }
    if (optind < argc)
        errx(EXIT_USAGE, "unexpected argument '%s'; -h lists the options", argv[optind]);
    if (options.kernel == SERIAL_KERNEL)
        options.threads = 1;
    return options;
}

static uint64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

// In integers, so as to add no FLOP to the count.
static void print_result(const struct options *options, uint64_t elapsed)
{
    uint64_t n = options->size, flops = 2 * n * n * n;
    uint64_t milliseconds = elapsed / 1000000, rate = elapsed ? 100 * flops / elapsed : 0;
    printf("kernel %d (%s), size %d, %d thread%s: the result is right\n", options->kernel,
           kernels[options->kernel].name, options->size, options->threads, options->threads == 1 ? "" : "s");
    printf("2n^3 = %" PRIu64 " FLOPs in %" PRIu64 ".%03" PRIu64 " s, %" PRIu64 ".%02" PRIu64 " GFLOP/s\n",
           flops, milliseconds / 1000, milliseconds % 1000, rate / 100, rate % 100);
}

int main(int argc, char **argv)
{
    struct options options = parse_options(argc, argv);
    const struct kernel *kernel = &kernels[options.kernel];
    struct product product = create_product(options.size, kernel->layout);
    if (options.kernel == BLAS_KERNEL)
        load_blas(options.library, options.threads);

    uint64_t start = nanoseconds();
    if (options.kernel == BLAS_KERNEL)
        multiply_blas(&product);
    else if (options.openmp)
        run_with_openmp(kernel->multiply, &product, options.threads);
    else
        run_with_pthreads(kernel->multiply, &product, options.threads);
    uint64_t elapsed = nanoseconds() - start;

    if (!product_is_right(&product))
        errx(EXIT_FAILURE, "kernel %d gave a wrong result", options.kernel);
    print_result(&options, elapsed);
    destroy_product(&product);
    return EXIT_SUCCESS;
}
