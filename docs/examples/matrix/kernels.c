#include "kernels.h"

// x86-64 promises only 128-bit vectors. This compiles a function for wider ones as well, and picks at run
// time.
#ifdef __x86_64__
#define FOR_EACH_VECTOR_WIDTH __attribute__((target_clones("avx512f", "fma", "default")))
#else
#define FOR_EACH_VECTOR_WIDTH
#endif

// The `length` indices from `begin`, or as many as come before `end`.
static struct range block(size_t begin, size_t length, size_t end)
{
    return (struct range){begin, begin + length < end ? begin + length : end};
}

// Kernels 0 and 1: the definition. Kernel 0 leaves every CPU but one idle, and kernel 1 shares out the rows.
// The inner loop walks down a column of b: each step is in another cache line, and none can be vectorized.
void multiply_naive(const struct product *product, struct range rows)
{
    size_t n = product->c.n;
    for (size_t i = rows.begin; i < rows.end; i++) {
        for (size_t j = 0; j < n; j++) {
            double sum = 0;
            for (size_t k = 0; k < n; k++)
                sum += row(&product->a, i)[k] * row(&product->b, k)[j];
            row(&product->c, i)[j] = sum;
        }
    }
}

// Adds to a block of c the terms whose k is in `depth`. The innermost loop runs along rows.
FOR_EACH_VECTOR_WIDTH static void multiply_block(const struct product *product, struct range rows,
                                                 struct range depth, struct range columns)
{
    for (size_t i = rows.begin; i < rows.end; i++) {
        double *c = row(&product->c, i);
        for (size_t k = depth.begin; k < depth.end; k++) {
            const double a = row(&product->a, i)[k], *b = row(&product->b, k);
#pragma omp simd
            for (size_t j = columns.begin; j < columns.end; j++)
                c[j] += a * b[j];
        }
    }
}

// Kernel 2: with the loops over j and k interchanged, memory is read in order, and by vectors.
// But each row of c still reads all of b, which fits no cache, and vectors straddle cache lines.
void multiply_interchanged(const struct product *product, struct range rows)
{
    struct range all = {0, product->c.n};
    multiply_block(product, rows, all, all);
}

enum { BLOCK_DEPTH = 64, BLOCK_COLUMNS = 512 }; // 256 KiB of b

// Kernel 3: a block of b stays in the cache while all the rows use it, and the matrices are aligned.
// But each multiply-add still needs two loads and a store.
void multiply_blocked(const struct product *product, struct range rows)
{
    size_t n = product->c.n;
    for (size_t k = 0; k < n; k += BLOCK_DEPTH)
        for (size_t j = 0; j < n; j += BLOCK_COLUMNS)
            multiply_block(product, rows, block(k, BLOCK_DEPTH, n), block(j, BLOCK_COLUMNS, n));
}

// A tile of c fills 12 of the 16 registers of AVX, or 24 of the 32 of NEON.
enum { TILE_ROWS = 6, TILE_COLUMNS = 8, STRIP_DEPTH = 128, STRIPS = 16 };

// Part of the rows of a that one tile needs, transposed: in the order in which the tile reads them.
struct strip {
    double a[STRIP_DEPTH][TILE_ROWS];
};

static void transpose(const struct matrix *a, size_t top, struct range depth, struct strip *strip)
{
    for (size_t k = depth.begin; k < depth.end; k++)
        for (size_t i = 0; i < TILE_ROWS; i++)
            strip->a[k - depth.begin][i] = row(a, top + i)[k];
}

// Once the loops over i and j are unrolled, `tile` lives in registers.
FOR_EACH_VECTOR_WIDTH static void multiply_tile(const struct product *product, const struct strip *strip,
                                                size_t top, struct range depth, size_t left)
{
    double tile[TILE_ROWS][TILE_COLUMNS];
#pragma GCC unroll 6
    for (size_t i = 0; i < TILE_ROWS; i++)
        for (size_t j = 0; j < TILE_COLUMNS; j++)
            tile[i][j] = row(&product->c, top + i)[left + j];

    for (size_t k = depth.begin; k < depth.end; k++) {
        const double *a = strip->a[k - depth.begin], *b = row(&product->b, k) + left;
#pragma GCC unroll 6
        for (size_t i = 0; i < TILE_ROWS; i++)
#pragma omp simd
            for (size_t j = 0; j < TILE_COLUMNS; j++)
                tile[i][j] += a[i] * b[j];
    }

#pragma GCC unroll 6
    for (size_t i = 0; i < TILE_ROWS; i++)
        for (size_t j = 0; j < TILE_COLUMNS; j++)
            row(&product->c, top + i)[left + j] = tile[i][j];
}

static void multiply_strips(const struct product *product, struct range rows, struct range depth)
{
    struct strip strips[STRIPS];
    size_t n = product->c.n, count = (rows.end - rows.begin) / TILE_ROWS;
    size_t bottom = rows.begin + count * TILE_ROWS, right = n - n % TILE_COLUMNS;

    for (size_t s = 0; s < count; s++)
        transpose(&product->a, rows.begin + s * TILE_ROWS, depth, &strips[s]);
    for (size_t left = 0; left < right; left += TILE_COLUMNS)
        for (size_t s = 0; s < count; s++)
            multiply_tile(product, &strips[s], rows.begin + s * TILE_ROWS, depth, left);

    // The edges, where no whole tile fits
    multiply_block(product, (struct range){rows.begin, bottom}, depth, (struct range){right, n});
    multiply_block(product, (struct range){bottom, rows.end}, depth, (struct range){0, n});
}

// Kernel 4: a tile of c stays in registers, so each element of a and b that is loaded is used several times.
// What is left is to fit the tile and the blocks to each CPU. That is a BLAS library's job: kernel 5.
void multiply_unrolled(const struct product *product, struct range rows)
{
    const size_t n = product->c.n, height = (size_t)STRIPS * TILE_ROWS;
    for (size_t k = 0; k < n; k += STRIP_DEPTH)
        for (size_t i = rows.begin; i < rows.end; i += height)
            multiply_strips(product, block(i, height, rows.end), block(k, STRIP_DEPTH, n));
}
