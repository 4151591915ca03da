// Both give each thread an equal share of the rows. The calling thread is the first of them.
#pragma once

#include "kernels.h"

void run_with_pthreads(multiply_function *multiply, const struct product *product, int threads);
void run_with_openmp(multiply_function *multiply, const struct product *product, int threads);
