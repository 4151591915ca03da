-- Real programs give the same output and status under the translator, and none of their work goes uncounted.
if jit.arch ~= "x64" then return pending "the exact source is available on x86-64 only" end

local exact = require "exact"
local support = require "support"

local PYTHON = "/usr/bin/python3"

local function need(...)
  for _, program in ipairs { ... } do
    if not exact.installed(program) then pending(program .. " is not installed") end
  end
end

local function same(argv, options)
  options = options or {}
  options.timeout = 300
  need(argv[1])
  local run = exact.same(argv, options)
  assert.is_nil(run.result.total.quality, run.err)
  return run
end

local function file(name, text) return support.write(support.folder() .. "/" .. name, text) end

local function compile(text, suffix, compiler)
  need(compiler[1])
  return exact.compile(text, suffix, compiler)
end

-- A runtime does some arithmetic of its own.
local function expect_flops(run, flops)
  assert.is_true(run.counts.flops_dp >= flops and run.counts.flops_dp < 1.01 * flops, run.counts.flops_dp)
end

describe("under the translator", function()
  it("bash runs pipelines, traps and jobs", function()
    local script = [[
      set -o pipefail; trap 'echo trapped' USR1; kill -USR1 $$
      seq 200000 | sort -r | gzip | gunzip | awk '{ s += $1 / 7 } END { print s }'
      yes | head -1; echo "${PIPESTATUS[@]}"
      sleep 9 & kill $!; wait $!; echo $?
      diff <(echo a) <(echo b); exit 3]]
    support.contains(same({ "bash", "-c", script }, { status = 3 }).out, "141 0\n143\n")
  end)

  it("make and gcc build the same program", function()
    local makefile = "all: $(patsubst %.c,%.o,$(notdir $(wildcard $(VPATH)/*.c)))\n"
      .. "\t$(CC) -r -o all.o $^ && cksum all.o && rm *.o\n"
    local sources = "VPATH=" .. support.root .. "/docs/examples/matrix"
    local argv = { "make", "-sj2", "-f", file("Makefile", makefile), sources, "CFLAGS=-O2 -D_GNU_SOURCE" }
    assert.is_true(#same(argv, { cwd = support.folder(), env = { MAKEFLAGS = "" } }).threads > 10)
  end)

  it("CPython runs NumPy in pools of processes", function()
    if support.run({ PYTHON, "-c", "import numpy" }).status ~= 0 then pending "NumPy is not installed" end
    local script = [[
import multiprocessing, numpy
def job(n):
    a = numpy.ones(100000)
    for _ in range(250): a = a + n
    return a[0]
if __name__ == "__main__":
    for method in "fork", "spawn", "forkserver":
        pool = multiprocessing.get_context(method).Pool(2)
        print(pool.map(job, range(4)))
        pool.close(); pool.join()
]]
    local argv = { "sh", "-c", '"$@" | cat', "sh", PYTHON, file("pools.py", script) } -- cat waits for their helpers
    local run = exact.same(argv, { timeout = 300 })
    expect_flops(run, 3 * 4 * 250 * 100000)
  end)

  it(
    "Perl forks, and dies out of a signal's handler",
    function()
      same {
        "perl",
        "-e",
        [[use Time::HiRes "ualarm"; $| = 1; my %h; $h{$_ =~ s/(\d)\1/x/gr}++ for 1 .. 200000; print scalar(keys %h), "\n";
        eval { local $SIG{ALRM} = sub { die "late\n" }; ualarm 20000; 1 while 1 }; print $@;
        exit 4 unless fork; wait; print $? >> 8, "\n"]],
      }
    end
  )

  it("Node.js optimizes, deoptimizes and runs workers", function()
    local script = [[
      const { Worker, isMainThread, parentPort } = require("worker_threads");
      function sum(n, s) { for (let i = 0; i < n; i++) s = s * 0.999 + 0.25; return s; }
      if (isMainThread) {
        console.log(sum(1e8, 0.5), sum(1, "7"), JSON.stringify(Array.from({ length: 3e5 }, (_, i) => ({ i }))).length);
        console.log(/(a|b)*c/.test("ab".repeat(1000) + "c"), "" + require("child_process").execFileSync("echo", ["x"]));
        new Worker(__filename).on("message", console.log);
      } else parentPort.postMessage(sum(1e8, 0.75));]]
    expect_flops(same { "node", file("work.js", script) }, 4e8)
  end)

  it("Java compiles, collects garbage and catches null pointers", function()
    need "javac"
    local source = file(
      "Work.java",
      [[
      public class Work {
        static double sum(double s) { for (int i = 0; i < 1000000; i++) s = s * 0.999 + 0.25; return s; }
        static int length(int[] a) { try { return a.length; } catch (NullPointerException e) { return 1; } }
        static int deep(int n) { return deep(n + 1) + 1; }
        public static void main(String[] arguments) throws Exception {
          Thread other = new Thread(() -> {
            double s = 0;
            for (int i = 0; i < 200; i++) s = sum(s);
            System.out.println(s);
          });
          other.start();
          long total = 0;
          for (int i = 0; i < 3000000; i++) total += length(i % 100000 == 99999 ? null : new int[i % 50]);
          System.gc();
          other.join();
          try { deep(0); } catch (StackOverflowError e) { System.out.println(total); }
        }
      }]]
    )
    same { "javac", source }
    expect_flops(same { "java", "-Xmx64m", "-cp", source:match "^(.*)/", "Work" }, 4e8)
  end)

  it("LuaJIT patches its traces", function()
    local script = [[
      local s = 0.5
      for i = 1, 3e7 do if i % 4 == 0 then s = s * 0.5 elseif i % 3 == 0 then s = s + 1.5 else s = s - 0.25 end end
      print(s, pcall(error, "x"), coroutine.wrap(function() jit.flush(); coroutine.yield(1) end)())]]
    expect_flops(same { "luajit", "-e", script }, 3e7)
  end)

  it("Go preempts its goroutines by signals", function()
    need "go"
    local source = file(
      "work.go",
      [[
      package main
      import ("fmt"; "os/exec"; "runtime")
      var nowhere *int
      func sum(s float64) float64 { for i := 0; i < 30000000; i++ { s = s*0.999 + 0.25 }; return s }
      func main() {
        results := make(chan float64)
        for i := 0; i < 6; i++ { go func() { results <- sum(0.5) }() }
        for i := 0; i < 6; i++ { runtime.GC(); fmt.Println(<-results) }
        fmt.Println(exec.Command("echo", "x").Output())
        defer func() { fmt.Println(recover()) }()
        *nowhere = 1
      }]]
    )
    local env = { GOCACHE = support.folder(), GOPROXY = "off", GOTOOLCHAIN = "local" }
    same({ "go", "build", "-a", "-o", source .. ".out", source }, { env = env })
    expect_flops(same { source .. ".out" }, 3.6e8)
  end)

  it("C++ throws through threads and destructors", function()
    local source = [[
      #include <future>
      #include <iostream>
      struct Guard { double &sum; ~Guard() { sum += 1.5; } };
      __attribute__((noipa)) void descend(int n, double &sum) {
        Guard guard{sum};
        if (!n) throw std::range_error("x");
        descend(n - 1, sum);
      }
      int main() {
        auto job = [] {
          double sum = 0;
          for (int i = 0; i < 5000; i++) try { descend(9, sum); } catch (std::exception &) {}
          return long(sum);
        };
        auto other = std::async(std::launch::async, job);
        std::cout << job() + other.get() << std::endl;
        throw 1;
      }]]
    local program = compile(source, ".cpp", { "g++", "-O2", "-pthread" })
    assert.same({ 50000, 50000 }, exact.each(same({ program }, { status = 134 }), "flops_dp"))
  end)

  it("Fortran shares a loop among OpenMP threads", function()
    local source = [[
      program work
        integer r
        real(8), save :: a(30000)
        !$omp parallel num_threads(3)
        do r = 1, 100
          !$omp do schedule(static)
          do i = 1, size(a)
            a(i) = a(i) * 0.5d0 + 1
          end do
        end do
        !$omp end parallel
        print *, int(a(7))
      end]]
    local program = compile(source, ".f90", { "gfortran", "-O2", "-fopenmp" })
    assert.same({ 2e6, 2e6, 2e6 }, exact.each(same { program }, "flops_dp"))
  end)

  it("LLVM's OpenMP runtime runs loops and tasks", function()
    local source = [[
      #include <stdio.h>
      static double a[30000];
      int main(void) {
      #pragma omp parallel num_threads(3)
        for (int r = 0; r < 1000; r++) {
      #pragma omp for schedule(dynamic, 1000)
          for (int i = 0; i < 30000; i++) a[i] = a[i] * 0.5 + 1;
      #pragma omp task
          __asm__ volatile("");
        }
        printf("%d\n", (int)a[7]);
      }]]
    local library = support.run({ "sh", "-c", "ls /usr/lib/llvm-*/lib/libomp.so" }).out:match "[^\n]+"
    if not library then pending "libomp is not installed" end
    local object = compile(source, ".c", { "gcc", "-O2", "-fopenmp", "-c" })
    local program = compile("", ".c", { "gcc", object, library, "-Wl,-rpath," .. library:match "^(.*)/" })
    expect_flops(same { program }, 6e7)
  end)

  it("SQLite writes and queries a file", function()
    local script = [[
      pragma journal_mode = wal; pragma mmap_size = 100000000; drop table if exists t;
      create table t as select value a, printf('%08x', value * 2654435761 % 4294967296) b from generate_series(1, 100000);
      create index i on t(b); select count(*), avg(a) from t where b like '%a%'; pragma integrity_check;]]
    support.contains(same({ "sqlite3", support.folder() .. "/db" }, { stdin = script }).out, "ok")
  end)

  it("Open MPI runs its ranks", function()
    need "mpirun"
    local source = [[
      #include <mpi.h>
      #include <stdio.h>
      int main(int argc, char **argv) {
        int rank; double s = 0.5, sum;
        MPI_Init(&argc, &argv);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        for (long i = 0; i < 10000000L * (rank + 1); i++) s = s * 0.999 + 0.25;
        MPI_Allreduce(&s, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        if (!rank) printf("%d\n", (int)sum);
        return MPI_Finalize();
      }]]
    local program = compile(source, ".c", { "mpicc", "-O2" })
    local mpirun =
      { "mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader", "-n", 2 }
    local function under_mpirun(...)
      local argv = { unpack(mpirun) }
      for _, word in ipairs { ... } do
        table.insert(argv, word)
      end
      return argv
    end
    expect_flops(same(under_mpirun(program)), 6e7)
    local folder = support.folder()
    local rank = 'exec "$0" perfctr -g FLOPS_DP --source exact -o "$1/$OMPI_COMM_WORLD_RANK.json" "$2"'
    assert.equal("499\n", support.run(under_mpirun("sh", "-c", rank, support.lupe_path, folder, program)).out)
    expect_flops(
      { counts = require("cjson").decode(support.read(folder .. "/1.json")).results[1].total.counts },
      4e7
    )
  end)

  it("sanitizers and Valgrind check a program", function()
    local source = [[
      #include <pthread.h>
      #include <stdlib.h>
      static void *add(void *p) { for (int i = 0; i < 1000; i++) *(volatile double *)p += 1.5; return p; }
      int main(void) { pthread_t t; pthread_create(&t, 0, add, calloc(1, 8)); void *p; pthread_join(t, &p); free(p); }]]
    for _, sanitizer in ipairs { "address", "thread" } do
      expect_flops(same { compile(source, ".c", { "gcc", "-fsanitize=" .. sanitizer }) }, 1000)
    end
    same { "valgrind", "-q", compile(source, ".c", { "gcc" }) }
  end)

  for stressor, operations in pairs {
    cpu = 200,
    fork = 200,
    vfork = 200,
    pthread = 1000,
    signal = 20000,
    signest = 2000,
    sigsegv = 20000,
    sigfpe = 5000,
    sigtrap = 5000,
    sigq = 20000,
    sigrt = 5000,
    sigsuspend = 5000,
    sigpending = 5000,
    sigabrt = 100,
    ["bad-altstack"] = 300,
    itimer = 100,
    context = 200,
    longjmp = 200,
    vecmath = 200,
  } do
    it("stress-ng verifies its " .. stressor .. " stressor", function()
      local argv = {
        "stress-ng",
        "--" .. stressor,
        1,
        "--" .. stressor .. "-ops",
        operations,
        "--verify",
        "-q",
        "-t",
        20,
      }
      same(argv, { cwd = support.folder() })
    end)
  end
end)

describe("an independent count", function()
  -- Valgrind runs other string functions and repeats `rep` once an element, so the program has neither.
  it("by Valgrind agrees on compiled code", function()
    need "valgrind"
    local source = [[
      static long sieve[50000];
      static long fibonacci(long n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
      void _start(void) {
        long sum = fibonacci(27);
        for (long i = 2; i < 50000; i++)
          if (!sieve[i]) for (long j = i; j < 50000; j += i) sum += sieve[j] += j % 5 ? i : sum % 3;
        __asm__ volatile("syscall" : : "a"(60), "D"(!sum));
      }]]
    for _, level in ipairs { "-O0", "-O2" } do
      local program = compile(source, ".c", { "gcc", level, "-nostdlib", "-static" })
      local report = support.run({ "valgrind", "--tool=lackey", "--vex-guest-chase=no", program }).err
      local wanted = report:match("guest instrs: *([%d,]+)"):gsub(",", "")
      assert.equal(tonumber(wanted), same({ program }).counts.instructions)
    end
  end)

  it("by single-stepping agrees on libc and libm", function()
    local argv = { exact.program "bracket", 500 }
    local stepped = support.run({ exact.program "step", "-b", unpack(argv) }, { timeout = 600 })
    assert.equal(tonumber(stepped.err), tonumber(exact.run(argv).out))
  end)
end)
