// Numeric workloads for timing the translator: `numeric KERNEL`.
#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef SHORTER
#define SHORTER 1
#endif

static double *filled(size_t count)
{
    double *values = malloc(count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = 1.0 / (double)(1 + i % 13);
    return values;
}

// Rows of 2 to 9 entries, so the inner loop is short.
static double sparse_product(void)
{
    enum { ROWS = 20000 };
    static int row_start[ROWS + 1], column[9 * ROWS];
    for (int row = 0; row < ROWS; row++) {
        row_start[row + 1] = row_start[row] + 2 + row % 8;
        for (int at = row_start[row]; at < row_start[row + 1]; at++)
            column[at] = (row + 37 * (at - row_start[row])) % ROWS;
    }
    double *entries = filled(9 * ROWS), *x = filled(ROWS), *y = filled(ROWS);
    for (int pass = 0; pass < 16000 / SHORTER; pass++) {
        for (int row = 0; row < ROWS; row++) {
            double sum = 0;
            for (int at = row_start[row]; at < row_start[row + 1]; at++)
                sum += entries[at] * x[column[at]];
            y[row] = sum;
        }
        x[pass % ROWS] = y[pass % ROWS] / 9;
    }
    double check = y[7];
    free(entries), free(x), free(y);
    return check;
}

static double stencil(void)
{
    enum { N = 40, PLANE = N * N };
    double *from = filled(N * PLANE), *to = filled(N * PLANE);
    for (int pass = 0; pass < 50000 / SHORTER; pass++) {
        for (int z = 1; z < N - 1; z++)
            for (int y = 1; y < N - 1; y++)
                for (int i = z * PLANE + y * N + 1; i < z * PLANE + y * N + N - 1; i++)
                    to[i] = (from[i - 1] + from[i + 1] + from[i - N] + from[i + N] + from[i - PLANE] +
                             from[i + PLANE]) /
                            6;
        double *swap = from;
        from = to;
        to = swap;
    }
    double check = from[PLANE + N + 1];
    free(from), free(to);
    return check;
}

static double fourier(void)
{
    enum { N = 4096 };
    static double complex data[N], twiddle[N];
    for (int i = 0; i < N; i++)
        twiddle[i] = cexp(-2 * I * M_PI * i / N);
    for (int pass = 0; pass < 25000 / SHORTER; pass++) {
        for (int i = 0; i < N; i++)
            data[i] = (i + pass) % 5;
        for (int half = N / 2, step = 1; half; half /= 2, step *= 2)
            for (int start = 0; start < N; start += 2 * half)
                for (int i = 0; i < half; i++) {
                    double complex a = data[start + i], b = data[start + i + half];
                    data[start + i] = a + b;
                    data[start + i + half] = (a - b) * twiddle[i * step];
                }
    }
    return creal(data[0]);
}

static double factorization(void)
{
    enum { N = 96 };
    static double a[N][N];
    for (int pass = 0; pass < 20000 / SHORTER; pass++) {
        for (int i = 0; i < N; i++)
            for (int j = 0; j < N; j++)
                a[i][j] = i == j ? N : (i + j + pass) & 3;
        for (int k = 0; k < N; k++)
            for (int i = k + 1; i < N; i++) {
                double factor = a[i][k] /= a[k][k];
                for (int j = k + 1; j < N; j++)
                    a[i][j] -= factor * a[k][j];
            }
    }
    return a[N - 1][N - 1];
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        double (*run)(void);
    } kernels[] = {{"sparse", sparse_product}, {"stencil", stencil}, {"fft", fourier}, {"lu", factorization}};
    for (size_t i = 0; argc == 2 && i < sizeof kernels / sizeof *kernels; i++)
        if (strcmp(argv[1], kernels[i].name) == 0)
            return printf("%.6g\n", kernels[i].run()) < 0;
    return 2;
}
