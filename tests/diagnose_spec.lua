if jit.arch ~= "x64" then return pending "the model source is available on x86-64 only" end

local cjson = require "cjson"
local lupe = require "lupe"
local model = require "model"
local support = require "support"

local TWINS, SOURCE = support.root .. "/build/tests/model/twins", support.root .. "/tests/model/twins.c"
local MATRIX = support.root .. "/build/share/lupe/examples/matrix/matrix"
local MACHINE = model.machine { { 32, 8 }, { 1024, 16 }, { 32768, 16 } }
local CPUS = { unpack(lupe.core.affinity.get(), 1, 2) }

local function diagnose(run, cpus)
  return lupe.diagnose { run = run, cpus = cpus, machine = MACHINE, quiet = true, stdout = "/dev/null" }
end

local function kinds(diagnosis)
  local list = {}
  for i, finding in ipairs(diagnosis.findings) do
    list[i] = finding.kind
  end
  table.sort(list)
  return list
end

local function source_line(number)
  local lines = io.lines(SOURCE)
  for _ = 2, number do
    lines()
  end
  return lines()
end

describe("the rule", function()
  for _, case in ipairs {
    { "false_sharing", "counts[own]++", threads = true },
    { "true_sharing", "counts[own]++", threads = true },
    { "cache_misses", "KEEP(matrix[" },
    { "tlb_misses", "[word]" },
    { "branch_mispredictions", "if (" },
    { "not_vectorized", "i < 1024" },
    { "split_accesses", "cmpq" },
    { "page_faults", "buffer[i] = 1" },
    { "imbalance", "for (", threads = true },
    { "serial", "for (", threads = true },
    { "oversubscription", "for (", threads = true },
  } do
    local kind, cpus = case[1], case.threads and CPUS or nil
    local function check()
      local faulty = diagnose({ TWINS, kind, "faulty" }, cpus)
      assert.same({ kind }, kinds(faulty), tostring(faulty))
      assert.matches("^" .. kind, faulty.findings[1]["function"])
      support.contains(source_line(faulty.findings[1].line), case[2])
      local mended = diagnose({ TWINS, kind, "mended" }, cpus)
      assert.same({}, mended.findings, tostring(mended))
    end
    it(kind .. " finds its fault alone, at its line, and nothing in the mended twin", function()
      if cpus and not cpus[2] then return pending "it needs two CPUs" end
      if kind == "tlb_misses" and require("lupe.model.machine").find(MACHINE).huge_pages == 0 then
        return pending "the twin needs huge pages"
      end
      -- Threads that a stall keeps from running at the same time neither share nor preempt.
      local attempt = cpus and support.undisturbed(check) or check
      attempt()
    end)
  end
end)

describe("lupe diagnose", function()
  local faulty = { TWINS, "branch_mispredictions", "faulty" }

  it("finds nothing in the spinning of OpenMP's barriers, or in a short command", function()
    assert.same({}, diagnose({ TWINS, "barriers", "faulty" }, CPUS).findings)
    assert.same({}, diagnose({ "true" }).findings)
  end)

  it("knows that the functions which a parallel loop calls are parallel", function()
    local run, parallel = { TWINS, "locking", "mended" }, {}
    for _, entry in
      ipairs(
        lupe.profile({ "CACHE", source = "model", run = run, machine = MACHINE, quiet = true }).functions
      )
    do
      if entry.counts.instructions > 5e6 then
        parallel[#parallel + 1] = entry.in_later_threads or entry.name
      end
    end
    assert.same({ true, true, true }, parallel) -- the loop, the lock and the unlock
  end)

  it("runs the command once, and passes on its status", function()
    local run = support.lupe { "diagnose", "sh", "-c", "echo once; exit 3" }
    assert.equal(3, run.status)
    assert.matches("^once\nCommand: .*status 3.*No findings", run.out)
  end)

  it("stores findings that lupe report shows again", function()
    local file = support.folder() .. "/diagnosis.json"
    assert.equal(0, support.lupe({ "diagnose", "-o", file, unpack(faulty) }).status)
    local finding = cjson.decode(support.read(file)).findings[1]
    assert.same({ "branch_mispredictions", "branch_mispredictions" }, { finding.kind, finding["function"] })
    support.contains(support.lupe({ "report", file }).out, finding.evidence)
    support.contains(support.lupe({ "report", "-O", file }).out, "\nbranch_mispredictions,")
    support.contains(support.lupe({ "diagnose", "--json", "true" }).out, '"findings": []')
  end)

  it("takes a user's rule, and names a file that is none before the command runs", function()
    local folder = support.folder()
    support.run { "mkdir", folder .. "/rules" }
    local function with_rule(text, ...)
      support.write(folder .. "/rules/mine.lua", text)
      return support.lupe({ "diagnose", ... }, { env = { LUPE_PATH = folder } })
    end
    local rule =
      'return { title = "Mine", advice = "Less.", place = function(p) return p.cycles, "All." end }'
    assert.matches("1%. Mine %(about %d+%%.*\n2%. Mispredicted", with_rule(rule, unpack(faulty)).out)
    for _, broken in ipairs {
      "return {}",
      "return {",
      "",
      "error 'no'",
      (rule:gsub("advice", "blaim = '', %0")),
    } do
      local run = with_rule(broken, "echo", "ran")
      assert.same({ 125, "" }, { run.status, run.out })
      support.contains(run.err, "mine.lua")
      assert.is_nil(run.err:find "traceback")
    end
  end)

  it("bounds a cost by its branch of the top-down tree", function()
    local findings = require "lupe.diagnose.findings"
    local rule = findings.rules().branch_mispredictions
    local place = { counts = { branches = 2e7, branch_misses = 1e7 }, owner = { name = "f" } }
    local function cost(share)
      local study = { places = { place }, lines = {}, cycles = 2e8, prices = { branch_misses = 15 } }
      study.top_down = share and { bad_speculation = share }
      return (findings.of(study, { rule })[1] or {}).cost
    end
    assert.same({ 0.75, 0.3 }, { cost(), cost(0.3), cost(0.02) })
  end)

  local function judge(kind, places)
    local findings = require "lupe.diagnose.findings"
    local prices = { true_sharing_misses = 100, split_accesses = 1 }
    local study = { places = places, lines = {}, cycles = 1e9, prices = prices, line_size = 64 }
    for _, place in ipairs(places) do
      setmetatable(place.counts, { __index = function() return 0 end })
    end
    return findings.of(study, { findings.rules()[kind] })
  end

  it("finds a mutex that threads fight for as one fault, and none that each has to itself", function()
    if not CPUS[2] then return pending "it needs two CPUs" end
    local function sharing(twin)
      return (table.concat(kinds(diagnose({ TWINS, "locking", twin }, CPUS)), " "):match "%a+_sharing.*")
    end
    support.undisturbed(function() assert.equal("true_sharing", sharing "faulty") end)()
    assert.is_nil(sharing "mended")
  end)

  it("blames split accesses on data in cache, and not on a stream from memory", function()
    local function found(lines)
      local counts = {
        loads = 8e8,
        split_accesses = 4e8,
        l1d_misses = lines,
        l2_misses = lines,
        mem_read_bytes = 64 * lines,
      }
      return #judge("split_accesses", { { counts = counts, bytes = 32 * 8e8, owner = { name = "f" } } })
    end
    assert.same({ 1, 0 }, { found(100), found(1e8) })
  end)

  it("finds in the matrix sample what the tutorial says", function()
    if not CPUS[2] then return pending "it needs two CPUs" end
    local function found(kernel, size)
      return kinds(diagnose({ MATRIX, "-k", kernel, "-n", size, "-t", 2 }, CPUS))
    end
    assert.same({ "cache_misses", "not_vectorized", "serial" }, found(0, 192))
    assert.same({ "cache_misses", "not_vectorized" }, found(1, 192))
    assert.same({}, found(4, 480))
  end)
end)
