// Kernel 5: cblas_dgemm of a library that is loaded on request. Linked in, OpenBLAS would start its
// threads before main, and they would show in the measurements of every other kernel.
#pragma once

#include "matrix.h"

// Exits where the library cannot be used.
void load_blas(const char *library, int threads);

void multiply_blas(const struct product *product);
