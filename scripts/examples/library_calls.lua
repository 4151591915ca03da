-- What does one library call cost? Calls BLAS through the FFI and counts inside this process, with no test program.
-- Try: lupe --source exact library_calls.lua
local ffi = require "ffi"
local lupe = require "lupe"

ffi.cdef [[
  double cblas_ddot(int n, const double *x, int x_step, const double *y, int y_step);
  double cblas_dnrm2(int n, const double *x, int x_step);
  void cblas_daxpy(int n, double a, const double *x, int x_step, double *y, int y_step);
]]
local blas = ffi.load(arg[1] or "libopenblas.so.0")

local n, repeats = 4096, 1000 -- the repeats drown the few instructions of the measuring itself
local x, y = ffi.new("double[?]", n, 1), ffi.new("double[?]", n, 2)
local calls = {
  { "ddot", function() blas.cblas_ddot(n, x, 1, y, 1) end },
  { "ddot, every other", function() blas.cblas_ddot(n / 2, x, 2, y, 2) end, elements = n / 2 },
  { "daxpy", function() blas.cblas_daxpy(n, 3, x, 1, y, 1) end },
  { "dnrm2", function() blas.cblas_dnrm2(n, x, 1) end },
}

local rows = { header = { "For each element", "DP FLOPs", "x87 FLOPs", "Bytes loaded", "FP instructions" } }
for i, call in ipairs(calls) do
  local counts = lupe.measure({
    "flops_dp,flops_x87,load_bytes,fp_instructions",
    fn = function()
      for _ = 1, repeats do
        call[2]()
      end
    end,
  }).counts
  local elements = repeats * (call.elements or n)
  rows[i] = {
    call[1],
    counts.flops_dp / elements,
    counts.flops_x87 / elements,
    counts.load_bytes / elements,
    counts.fp_instructions / elements,
  }
end
io.write(lupe.tables.text(rows))
