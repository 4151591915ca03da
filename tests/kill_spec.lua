-- Lupe and its command are killed at random moments. `make test-system` does it 1,000 times.
local files = require "lupe.files"
local support = require "support"

local CASES = support.root .. "/build/tests/markers/cases"
local SIGNALS, VICTIMS = { 9, 9, 9, 15, 2, 1 }, { "lupe", "lupe", "group", "child" }
local LAUNCHERS_OWN = support.folder() -- Open MPI cannot remove its files when it is killed
local OLD = '"the former report"'
-- The subshell outlives its parent, as it would without Lupe. It must be able to run to its end.
local FAMILY = "(for i in 1 2 3 4 5 6; do /bin/true & /bin/true; done; wait); :"

-- Each gets `-o FILE`, and most then a command.
local SCENES = {
  { "perfctr -g OS" },
  { "perfctr -g OS --per-thread" },
  { "perfctr -g OS -t 2ms" },
  { "perfctr -g OS -m" },
  { "perfctr -g FLOPS_DP --source exact -m --native-time", x86 = true },
  { "profile", x86 = true },
  { "diagnose", x86 = true },
  { "tree" },
  { "tree -g OS -t 2ms -w" },
  { "compare -q -w 0 -r 2", as_one_word = true },
  { "perfctr -g OS --per-thread", family = true },
  { "perfctr -g FLOPS_DP --source exact", family = true, x86 = true },
  { "profile", family = true, x86 = true },
  { "tree", family = true },
  { "mpirun -np 1 -g OS", signals = { 9 } },
  { "pin --report" },
  { "pin --report", program = CASES .. "_static" },
  { "bench load --size 4KiB -i 1 -q", alone = true },
}

local function pick(list) return list[math.random(#list)] end

-- Returns the microseconds that Lupe ran, and the report.
local function attack(scene, moment, victim, signal, endless)
  local folder, old = support.folder(), math.random(2) == 1 and OLD or nil
  local file = folder .. "/report.json"
  if old then support.write(file, old) end
  local argv =
    { support.root .. "/build/tests/abuse/killer", math.floor(moment), victim, signal, support.lupe_path }
  for word in scene[1]:gmatch "%S+" do
    argv[#argv + 1] = word
  end
  local rest = { "-o", file, scene.program or CASES, "idle", endless and 1e6 or 3 }
  if scene.family then rest = { "-o", file, "sh", "-c", FAMILY } end
  if scene.as_one_word then rest = { "-o", file, table.concat(rest, " ", 3) } end
  table.move(rest, 1, scene.alone and 2 or #rest, #argv + 1, argv)
  local env = require("support.mpi").env { TMPDIR = folder, XDG_CACHE_HOME = "/dev/null" }
  env.OMPI_MCA_orte_tmpdir_base = LAUNCHERS_OWN
  local run = support.run(argv, { cwd = folder, env = env })
  local report, what = support.read(file), table.concat(argv, " ") .. "\n" .. run.err
  assert.equal(0, run.status, what)
  assert.is_nil(run.err:find "%.lua:%d", what)
  assert.same({ (report or old) and "report.json" }, files.list(folder), what)
  assert(not report or pcall(require("cjson").decode, report), what)
  return tonumber(run.out), report ~= OLD and report
end

it("the ranks of an MPI job end when Lupe or the launcher is killed", function()
  local scene = { "mpirun -np 1 -g OS" }
  local span = attack(scene, 6e7, "lupe", 9)
  attack(scene, 2 * span, "lupe", 9, true)
  attack(scene, 2 * span, "child", 9, true)
end)

it("a Ctrl-C that comes just before the command's start reaches it", function()
  -- The signal is blocked, and so waits in both. 0x80 says that the terminal has sent it.
  local output = support.lua [[local ffi, core = require "ffi", require "lupe.core"
    ffi.cdef "long syscall(long, long, long, int *)"
    core.process.block(2, true)
    ffi.C.syscall(jit.arch == "x64" and 129 or 138, core.system.identity().pid, 2, ffi.new("int[32]", 2, 0, 0x80))
    local launch = lupe.command.resolve { "grep", "ShdPnd", "/proc/self/status" }
    lupe.command.run(launch, { wrapper = true, attach = function() end })]]
  assert.matches("^ShdPnd:\t0+2\n$", output)
end)

describe("#kill at a random moment leaves no process, stray file or half-written report", function()
  for index, scene in ipairs(SCENES) do
    it(
      scene[1] .. (scene.program and ", of a static program" or scene.family and ", of a family" or ""),
      function()
        if scene.x86 and jit.arch ~= "x64" then pending "the translator needs x86-64" end
        math.randomseed(index)
        local span, report = attack(scene, 6e7, "lupe", 9)
        assert.is_string(report)
        for _ = 1, math.ceil(support.rounds(50) / #SCENES) do
          attack(
            scene,
            math.random() * span,
            pick(VICTIMS),
            pick(scene.signals or SIGNALS),
            math.random(2) == 1
          )
        end
      end
    )
  end
end)
