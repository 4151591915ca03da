#pragma once

#include "plan.h"

// Unrolls and aligns a trace's innermost loops.
void shape_loops(struct plan *plan);
