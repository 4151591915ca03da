-- Runs before the first spec.
local ffi = require "ffi"
require "lupe.interpreted_pairs"

-- A spec gets the same sources on every machine. Stand-in machines keep their PMUs.
ffi.cdef 'int set_variable(const char *, const char *, int) asm("setenv");'
assert(ffi.C.set_variable("LUPE_IGNORE_PMU", "1", 1) == 0)

-- OpenBLAS takes its oldest kernels on a CPU that is newer than itself, and those do more FLOPs.
local cpuinfo = assert(io.open "/proc/cpuinfo")
if cpuinfo:read("*a"):find " avx2 " then
  assert(ffi.C.set_variable("OPENBLAS_CORETYPE", "Haswell", 1) == 0)
end
cpuinfo:close()
