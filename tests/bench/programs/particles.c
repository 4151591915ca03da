// More numeric workloads for timing the translator, which it was not tuned on: `particles KERNEL`.
#include <fftw3.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

// A cut-off makes the inner loop branch.
static double forces(void)
{
    enum { N = 600 };
    static double position[N][3], force[N][3];
    for (int i = 0; i < 3 * N; i++)
        position[i / 3][i % 3] = i * 7919 % 1009 / 100.0;
    for (int step = 0; step < 1800; step++)
        for (int i = 0; i < N; i++)
            for (int j = 0; j < i; j++) {
                double apart[3], square = 0.01;
                for (int axis = 0; axis < 3; axis++) {
                    apart[axis] = position[i][axis] - position[j][axis];
                    square += apart[axis] * apart[axis];
                }
                for (int axis = 0; axis < 3 && square < 30; axis++)
                    force[i][axis] += apart[axis] / (square * sqrt(square));
            }
    return force[N / 2][0];
}

// The size is not known when this is compiled, so its loops stay, with five trips each.
__attribute__((noinline)) static void multiply(int n, const double *a, const double *b, double *c)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = 0; k < n; k++)
                sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
}

static double small_matrices(void)
{
    volatile int size = 5;
    double a[25], b[25], c[25], total = 0;
    for (int i = 0; i < 25; i++)
        a[i] = b[i] = 1.0 / (1 + i);
    for (int pass = 0; pass < 14000000; pass++) {
        multiply(size, a, b, c);
        total += c[pass % 25];
    }
    return total;
}

static double library_transform(void)
{
    enum { SIDE = 48, N = SIDE * SIDE };
    fftw_complex *in = fftw_alloc_complex(N), *out = fftw_alloc_complex(N);
    fftw_plan plan = fftw_plan_dft_2d(SIDE, SIDE, in, out, FFTW_FORWARD, FFTW_ESTIMATE);
    for (int i = 0; i < N; i++)
        in[i][0] = in[i][1] = i % 7;
    for (int pass = 0; pass < 200000; pass++)
        fftw_execute(plan);
    return out[0][0];
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        double (*run)(void);
    } kernels[] = {{"forces", forces}, {"small", small_matrices}, {"fftw", library_transform}};
    for (size_t i = 0; argc == 2 && i < sizeof kernels / sizeof *kernels; i++)
        if (strcmp(argv[1], kernels[i].name) == 0)
            return printf("%.6g\n", kernels[i].run()) < 0;
    return 2;
}
