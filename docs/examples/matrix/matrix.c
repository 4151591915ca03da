// Nothing here is floating-point arithmetic, so every FLOP of the program is its kernel's.
#include "matrix.h"

#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum { LINE_BYTES = 64, LINE_ELEMENTS = LINE_BYTES / sizeof(double) };

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 32;
}

static struct matrix allocate(size_t n, enum layout layout)
{
    struct matrix matrix = {.n = n, .stride = n};
    if (layout == ALIGNED) {
        // With an odd number of lines in a row, a column spreads over all the sets of a cache.
        size_t lines = (n + LINE_ELEMENTS - 1) / LINE_ELEMENTS | 1;
        matrix.stride = lines * LINE_ELEMENTS;
        matrix.elements = aligned_alloc(LINE_BYTES, n * lines * LINE_BYTES);
    } else {
        matrix.elements = malloc(n * n * sizeof(double));
    }
    if (!matrix.elements)
        err(EXIT_FAILURE, "cannot allocate a matrix of size %zu", n);
    return matrix;
}

struct product create_product(size_t n, enum layout layout)
{
    size_t needed = 3 * n * n * sizeof(double);
    size_t installed = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    if (needed > installed)
        errx(EXIT_FAILURE, "size %zu needs %zu MiB, and this machine has %zu", n, needed >> 20,
             installed >> 20);

    struct product product = {allocate(n, layout), allocate(n, layout), allocate(n, layout)};
    uint64_t state = 1;
    for (size_t i = 0; i < n; i++) {
        for (size_t j = 0; j < n; j++) {
            uint64_t bits = next_random(&state);
            row(&product.a, i)[j] = (int)(bits >> 28) - 8;
            row(&product.b, i)[j] = (int)(bits >> 24 & 15) - 8;
            row(&product.c, i)[j] = 0;
        }
    }
    return product;
}

void destroy_product(struct product *product)
{
    free(product->a.elements);
    free(product->b.elements);
    free(product->c.elements);
}

// y = matrix * x, modulo 2^64. False where an element is not a whole number.
static bool apply(const struct matrix *matrix, const uint64_t *x, uint64_t *y)
{
    for (size_t i = 0; i < matrix->n; i++) {
        uint64_t sum = 0;
        for (size_t j = 0; j < matrix->n; j++) {
            double element = row(matrix, i)[j];
            if (!(element > INT32_MIN && element < INT32_MAX) || element != (int32_t)element)
                return false;
            sum += (uint64_t)(int32_t)element * x[j];
        }
        y[i] = sum;
    }
    return true;
}

// Freivalds' test: for a random x, a(bx) equals cx only if ab equals c, but for a chance of 2^-32.
bool product_is_right(const struct product *product)
{
    size_t n = product->c.n;
    uint64_t *x = calloc(4 * n, sizeof *x), state = 2;
    if (!x)
        err(EXIT_FAILURE, "cannot check the product");
    uint64_t *bx = x + n, *abx = bx + n, *cx = abx + n;
    for (size_t i = 0; i < n; i++)
        x[i] = next_random(&state);

    bool right = apply(&product->b, x, bx) && apply(&product->a, bx, abx) && apply(&product->c, x, cx);
    for (size_t i = 0; right && i < n; i++)
        right = abx[i] == cx[i];
    free(x);
    return right;
}
