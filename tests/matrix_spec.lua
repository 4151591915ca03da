local support = require "support"

local matrix = support.root .. "/build/share/lupe/examples/matrix/matrix"

local function run(...) return support.run { matrix, ... } end

describe("the matrix sample", function()
  for kernel = 0, 5 do
    it(("multiplies rightly with kernel %d, at every edge of a tile or block"):format(kernel), function()
      for index, size in ipairs { 1, 5, 6, 8, 13, 97, 129, kernel < 2 and 130 or 521 } do
        local threads, model = ({ 1, 3, 7 })[index % 3 + 1], index % 2 == 0 and "openmp" or "pthreads"
        local result = run("-k", kernel, "-n", size, "-t", threads, "-p", model)
        assert.equal(0, result.status, result.err)
        support.contains(result.out, "the result is right")
        support.contains(result.out, ("2n^3 = %d FLOPs"):format(2 * size ^ 3))
      end
    end)
  end

  it("performs exactly 2n^3 FLOPs with kernels 0 to 4, and few more with BLAS", function()
    if jit.arch ~= "x64" then pending "the translator runs on x86-64 only" end
    for kernel = 0, 5 do
      for model, size in pairs { pthreads = 203, openmp = 256 } do
        local document = support.perfctr {
          "--source",
          "exact",
          "-g",
          "FLOPS_DP",
          matrix,
          "-k",
          kernel,
          "-n",
          size,
          "-t",
          3,
          "-p",
          model,
        }
        local extra = document.results[1].total.counts.flops_dp - 2 * size ^ 3
        assert.is_true(
          extra >= 0 and extra <= (kernel == 5 and 8 * size ^ 2 or 0),
          ("kernel %d: %d more"):format(kernel, extra)
        )
      end
    end
  end)

  it("does all the work when OpenMP grants fewer threads", function()
    local result = support.run(
      { matrix, "-n", 50, "-t", 4, "-p", "openmp" },
      { env = { OMP_THREAD_LIMIT = 2 } }
    )
    assert.equal(0, result.status, result.err)
  end)

  it("notices a wrong result", function()
    local result = run("-k", 5, "-n", 20, "-b", support.root .. "/build/tests/programs/libwrong_blas.so")
    assert.equal(1, result.status)
    support.contains(result.err, "kernel 5 gave a wrong result")
  end)

  it("explains bad options", function()
    for _, case in ipairs {
      { "kernel must be a whole number from 0 to 5", "-k", "6" },
      { "size must be a whole number", "-n", "2k" },
      { "thread count must be", "-t", "0" },
      { "pthreads or openmp", "-p", "tbb" },
      { "unexpected argument '512'", "512" },
      { "name another CBLAS library with -b", "-k", "5", "-n", "8", "-b", "libnone.so" },
      { "has no cblas_dgemm", "-k", "5", "-n", "8", "-b", "libm.so.6" },
    } do
      local result = run(unpack(case, 2))
      assert.not_equal(0, result.status)
      support.contains(result.err, case[1])
    end
    support.contains(run("--help").out, "4  transposed and unrolled")
  end)
end)
