// Square matrices of small whole numbers, whose product is exact and can be checked with integers.
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct matrix {
    size_t n;
    size_t stride; // elements from one row to the next
    double *elements;
};

// c = a * b
struct product {
    struct matrix a, b, c;
};

enum layout {
    PLAIN,   // n * n elements from malloc
    ALIGNED, // each row starts a cache line
};

static inline double *row(const struct matrix *matrix, size_t i)
{
    return matrix->elements + i * matrix->stride;
}

// Fills a and b, and clears c. Exits where memory is short.
struct product create_product(size_t n, enum layout layout);
void destroy_product(struct product *product);

bool product_is_right(const struct product *product);
