-- Each tool on a machine that is short of something. It gives its result, or says what is wrong.
local cjson = require "cjson"
local files = require "lupe.files"
local support = require "support"
local contains = support.contains

local CASES = support.root .. "/build/tests/markers/cases idle 5"

-- The tool and its options, and then its operands.
local JOBS = {
  { "topology" },
  { "doctor", "kernel" },
  { "perfctr -g OS", CASES },
  { "perfctr -g OS -m -C N:0", CASES },
  { "perfctr -g OS -t 2ms", CASES },
  { "perfctr -g FLOPS_DP --source exact", CASES, x86 = true },
  { "profile", CASES, x86 = true },
  { "pin --report", CASES },
  { "diagnose", CASES, x86 = true },
  { "tree", CASES },
  { "perfctr -g L2 --source model", CASES, x86 = true },
  { "mpirun -np 1 -g OS", CASES, launcher = true },
  { "compare -q -w 0 -r 2", "true true" },
  { "bench -q --size 4KiB -i 1", "load" },
}

-- Runs a line of bash in which JOB stands for the job with these options.
local function run(job, line, options, env)
  local words = ('"$0" %s %s %s'):format(job[1], options or "", job[2] or "")
  local folder = support.folder()
  env = require("support.mpi").env(env)
  env.XDG_CACHE_HOME = env.XDG_CACHE_HOME or "/dev/null"
  local done = support.run(
    { "bash", "-c", (line:gsub("JOB", words)), support.lupe_path },
    { cwd = folder, env = env }
  )
  assert(not done.err:find "%.lua:%d", line .. "\n" .. done.err)
  return done, folder
end

local function gives_result(done)
  assert.equal(0, done.status, done.err)
  assert.is_table(cjson.decode(done.out))
end

local function fails_with(done, cause)
  assert(done.status == 1 or done.status == 125, done.status .. " " .. done.err)
  contains(done.err, cause)
end

-- The line runs with mounts of its own.
local function mounting(line)
  if support.run({ "unshare", "-rm", "mount", "-t", "tmpfs", "none", "/tmp" }).status ~= 0 then
    pending "this user can have no mount namespace"
  end
  return ('unshare -rm bash -c %s "$0"'):format(support.quote(line))
end

local FULL_DISK =
  "mkdir d && mount -t tmpfs -o size=8k none d && echo old >d/r.json && ! cat /dev/zero 2>&- >d/fill && "

for _, job in ipairs(JOBS) do
  describe("lupe " .. job[1], function()
    if job.x86 and jit.arch ~= "x64" then return end

    it("prints the report that a full disk cannot take, and keeps the former one", function()
      local done =
        run(job, mounting(FULL_DISK .. "JOB; s=$?; cat d/r.json >&2; ls -Am d >&2; exit $s"), "-o d/r.json")
      fails_with(done, "cannot write d/r.json: No space left on device\nold\nfill, r.json\n")
      assert.is_table(cjson.decode(done.out))
    end)

    it("says that standard output is full or closed", function()
      fails_with(run(job, "JOB >/dev/full"), "No space left on device")
      fails_with(run(job, "JOB >&-"), "Bad file descriptor")
    end)

    it("ends at a closed pipe, and writes its file although no stream works", function()
      local broken = "exec 3> >(:); wait $!; "
      local done = run(job, broken .. "JOB >&3")
      assert(done.status == 141 or done.err:find "Broken pipe", done.status .. done.err)
      for _, streams in ipairs { ">&3 2>&3", "<&- >&- 2>&-" } do
        gives_result(run(job, broken .. "JOB " .. streams .. " && cat r.json", "-o r.json"))
      end
    end)

    if job.launcher then return end -- which has needs and messages of its own

    it("gives its result or names the cause, with few descriptors", function()
      for limit = 4, 64 do
        local done, folder = run(job, "ulimit -n " .. limit .. "; JOB", "-o r.json")
        if done.status == 0 then return assert.is_table(cjson.decode(support.read(folder .. "/r.json"))) end
        assert(done.err:find "[Tt]oo many open files" or done.err:find "Error 24", limit .. ": " .. done.err)
        assert.same({}, files.list(folder))
      end
      error "64 descriptors are not enough"
    end)

    it("needs no environment, home folder or perf_event_open", function()
      gives_result(run(job, "env -i JOB", "--json"))
      gives_result(run(job, "env -i HOME=/nowhere TMPDIR=/nowhere JOB", "--json"))
      gives_result(run(job, support.program "deny_perf" .. " JOB", "--json"))
    end)

    it("needs no temporary folder that it can write to or run from", function()
      if support.root:find "^/tmp/" then pending "the checkout is in /tmp" end
      local line =
        "for t in /tmp /var/tmp /dev/shm; do mount -t tmpfs -o ro,noexec none $t || exit; done; JOB"
      gives_result(run(job, mounting(line), "--json"))
    end)

    it("writes a point in its numbers under a German locale", function()
      local german = { LC_ALL = "de_DE.UTF-8", LOCPATH = support.root .. "/build/tests/abuse/german" }
      assert.equal("0,5", run(job, "env printf %.1f 0,5", nil, german).out)
      gives_result(run(job, "JOB", "--json", german))
    end)
  end)
end

describe("a report", function()
  it("that outgrows `ulimit -f` is printed whole", function()
    local done =
      run({ "perfctr -g OS -t 1ms", "sleep 0.1" }, "set -o pipefail; (ulimit -f 1; JOB) | cat", "-o r.json")
    fails_with(done, "File too large")
    assert.is_true(#done.out > 1024)
    assert.is_table(cjson.decode(done.out))
  end)

  it("whose folder the command removes is printed", function()
    for _, tool in ipairs { "perfctr -g OS", "perfctr -g OS -t 1ms" } do
      local done = run({ tool, "rmdir d" }, "mkdir d; JOB", "-o d/r.json")
      fails_with(done, "cannot write d/r.json: No such file or directory")
      assert.is_table(cjson.decode(done.out))
    end
  end)

  it(
    "keeps the permissions of the file that it replaces",
    function()
      assert.equal(
        "600\n",
        run(JOBS[1], "touch r.json; chmod 600 r.json; JOB; stat -c %a r.json", "-o r.json").out
      )
    end
  )

  it("beside the main one is printed too", function()
    local done = run({ "tree -o r.txt --trace d/t.json", "rmdir d" }, "mkdir d; JOB")
    fails_with(done, "cannot write d/t.json")
    assert.is_table(cjson.decode(done.out).traceEvents)
  end)

  it("of markers with no wrapper keeps the former one on a full disk, and is printed", function()
    local line = "LIKWID_EVENTS=OS LIKWID_THREADS=0 LIKWID_MODE=0 LIKWID_FILEPATH=d/r.json " .. CASES
    local done = run(JOBS[1], mounting(FULL_DISK .. line .. "; cat d/r.json"))
    assert.equal("old\n", done.out)
    assert.matches("No space left on device.*:long%-0\n", done.err)
  end)

  it("is copied into place where a file cannot be made without a name, as on NFS", function()
    local folder, draft = support.folder(), files.scratch()
    assert(draft:write "new")
    assert(draft:publish(support.write(folder .. "/r", "old"), folder .. "/spare"))
    assert.same({ "new", { "r" } }, { support.read(folder .. "/r"), files.list(folder) })
  end)

  it(
    "of any size fails on a full standard output",
    function()
      fails_with(run({ "-e", "'io.write((\"x\"):rep(2^16))'" }, "JOB >/dev/full"), "No space left on device")
    end
  )
end)
