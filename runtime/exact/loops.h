#pragma once

#include "plan.h"

// Marks the block's wait loops, and unrolls and aligns its innermost loops.
void shape_loops(struct plan *plan);
