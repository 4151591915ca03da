#pragma once

// Measures the core clock in Hz by timing a chain of dependent additions, in about 0.1 ms. A negative `cpu`
// means wherever the caller runs. Returns 0 or a negative errno.
int probe_clock(int cpu, double *hertz);
