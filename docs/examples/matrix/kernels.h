// Four ways to compute some rows of a product, each with one multiply and one add for each i, j and k.
#pragma once

#include "matrix.h"

// The indices from `begin` up to, but without, `end`.
struct range {
    size_t begin, end;
};

typedef void multiply_function(const struct product *product, struct range rows);

multiply_function multiply_naive, multiply_interchanged, multiply_blocked, multiply_unrolled;
