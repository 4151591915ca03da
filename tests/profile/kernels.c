// Loops of known work. The specs find a line by the comment at its end.
#include <emmintrin.h>
#include <stdlib.h>
#include <string.h>

#define KEPT __attribute__((noinline))

enum { LENGTH = 1000, ROWS = 20 };

_Alignas(16) double a[LENGTH], b[LENGTH], c[LENGTH];
_Alignas(16) float singles[LENGTH];
int length = LENGTH, rows = ROWS;

KEPT void triad(long n, double factor)
{
    for (long i = 0; i < n; i++)     // triad loop
        a[i] = b[i] + factor * c[i]; // triad body
}

KEPT void packed(long n)
{
    for (long i = 0; i < n; i += 4)                                                             // packed loop
        _mm_store_ps(singles + i, _mm_add_ps(_mm_load_ps(singles + i), _mm_set1_ps((float)n))); // packed body
}

KEPT void moved(long n)
{
    for (long i = 0; i < n; i += 2)
        _mm_stream_pd(a + i, _mm_load_pd(b + i));
}

KEPT double nest(long outer, long inner)
{
    double total = 0;
    for (long i = 0; i < outer; i++) { // outer loop
        double sum = b[i];
        for (long j = 0; j < inner; j++) // inner loop
            sum += c[j];                 // inner body
        total += sum * sum;              // outer body
    }
    return total;
}

static inline __attribute__((always_inline)) double dot(const double *x, const double *y, long n)
{
    double sum = 0;
    for (long i = 0; i < n; i++) // dot loop
        sum += x[i] * y[i];      // dot body
    return sum;
}

KEPT double holder(long n)
{
    return dot(a, b, n) / dot(b, c, n / 2); // holder body
}

int main(int count, char **words)
{
    long repeats = count > 1 ? strtol(words[1], NULL, 10) : 10;
    for (long i = 0; i < repeats; i++)
        triad(length, count);
    for (long i = 0; i < repeats; i++)
        packed(length);
    moved(length);
    a[0] = nest(rows, length);
    a[1] = holder(length);
    return 0;
}
