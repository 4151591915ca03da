-- Usage: lupe tests/abuse/fuzz.lua TARGET ROUNDS [FIRST_SEED]
-- Gives a parser damaged input. Each round must end soon, in a result or in an error with a cause.
local lupe = require "lupe"

local SLOWEST = 5 -- seconds of CPU time
local folder = (os.getenv "TMPDIR" or "/tmp") .. "/"
local ODDITIES =
  { "\0", "\r\n", "\n", "\t", " ", "\255", "\239\187\191", "%", "%s", "-", "(", ")", '"', "]]", "\\" }
local NUMBERS = {
  "0",
  "-1",
  "1.5",
  "1e9",
  "0x",
  "65536",
  "2147483648",
  "4294967296",
  ("9"):rep(20),
  ("9"):rep(400),
  "nan",
  "inf",
}

local function pick(list) return list[math.random(#list)] end

local function piece_of(text)
  local from = math.random(#text + 1)
  return text:sub(from, from + math.random(0, 12))
end

local function mutated(samples)
  local text = pick(samples)
  for _ = 1, math.random(3) do
    local from, way = math.random(#text + 1), math.random(7)
    local to, new = from + math.random(-1, 2), ""
    if way <= 2 then
      local first, last = text:find("%d+", from)
      from, to, new = first or from, last or to, pick(NUMBERS)
    elseif way <= 4 then
      new = piece_of(pick(samples)):rep(pick { 1, 1, 1, 1, 2, 300 })
    elseif way <= 6 then
      new = way == 5 and pick(ODDITIES) or string.char(math.random(0, 255))
    end
    text = text:sub(1, from - 1) .. new .. text:sub(to + 1)
  end
  return text
end

local input
local function of_text(samples, parse)
  return function()
    input = mutated(samples)
    return parse(input)
  end
end

local function of_file(name, samples, parse)
  return of_text(samples, function(text)
    local file = assert(io.open(folder .. name, "w"))
    file:write(text)
    file:close()
    return parse(folder .. name)
  end)
end

local function of_memory(name, measure, suffixes)
  dofile "tests/abuse/scribble.lua"(name)
  return function()
    local result = measure()
    for _, suffix in ipairs(suffixes or { "txt", "csv", "html" }) do
      lupe.formats.render(result, suffix)
    end
    return require("cjson").decode(lupe.formats.render(result, "json"))
  end
end

local MARKED = { "build/tests/markers/cases", "team", 2, 3 }
local targets = {}

function targets.cpus()
  local samples =
    { "0,1", "0-1", "N:0-1", "S0:0@M0:1", "E:N:2:1:2", "L:N:0", "M:scatter:2", "S:balanced", "C0" }
  return of_text(samples, function(text)
    for _, cpu in ipairs(lupe.cpus(text, { logical = math.random(2) == 1 })) do
      assert(cpu % 1 == 0 and lupe.cpus.set(lupe.pin.allowed())[cpu], "a CPU that is not allowed")
    end
    return true
  end)
end

function targets.events()
  local samples = {
    "cpu/event=0x3c,umask=0x1,cmask=2,inv/u",
    "FP_ARITH_INST_RETIRED.SCALAR_DOUBLE:c2:e:k",
    "INSTR_RETIRED_ANY:FIXC0,L1D_REPLACEMENT:PMC0:THRESHOLD=0x2:EDGEDETECT",
    "{r01c2:u,page-faults},flops_dp",
    "CAS_COUNT_RD:MBOX0C0",
    "OFFCORE_RESPONSE_0_OPTIONS:PMC0:MATCH0=0x8FFF:MATCH1=0x10",
    "cpu_atom/br_inst_retired.cond/",
  }
  local keys = { "GenuineIntel-6-55-4", "GenuineIntel-6-97-2", "AuthenticAMD-25-1-1" }
  return of_text(samples, function(text)
    for _, word in ipairs(require("lupe.events.spelling").split(text)) do
      local found, refusal = lupe.events.resolve(word, { key = pick(keys) })
      assert(found or refusal.reason)
    end
    return lupe.group.find(text)
  end)
end

function targets.likwid_groups()
  local sample = "SHORT Mine\nREQUIRE_NOHT\n\nEVENTSET\nFIXC0 INSTR_RETIRED_ANY\nPMC0:THRESHOLD=0x2 page-faults\n"
    .. "PMC1 context-switches\n\nMETRICS\nRuntime (RDTSC) [s] time\nRate [1/s] 1.0E-06*(PMC0*2+PMC1)/time\n"
    .. "Most max(PMC0,FIXC0^2)%7*inverseClock\n\nLONG\nSome words.\n"
  return of_file("G.txt", { sample }, function(path) return tostring(lupe.group.load(path)) end)
end

function targets.ptt()
  local sample = "STREAMS 2\nTYPE DOUBLE\nFLOPS 1\nBYTES 16\nDESC Scale\nLOADS 1\nSTORES 1\nINSTR_LOOP 6\n"
    .. "movsd FPR2, [rip+SCALAR]\nmov GPR3, ARG7\nLOOP 1\nmovsd FPR1, [STR0 + GPR1*8] // load\nmulsd FPR1, FPR2\n"
    .. "movsd [STR1 + GPR1*8], FPR1\n"
  return of_file(
    "k.ptt",
    { sample },
    function(path)
      return lupe.json.encode(lupe.bench.describe(path))
        and require("lupe.bench.listing").properties(lupe.bench.describe(path))
    end
  )
end

function targets.hosts()
  local sample = "# nodes\na slots=2 max-slots=4\nb.example:8\nuser@c cpu = 3\n\na\n"
  return of_file("hosts", { sample }, require("lupe.mpi.hosts").read)
end

function targets.slurm_lists()
  local hosts = require "lupe.mpi.hosts"
  return of_text(
    { "a[08-10,7],b", "r[1-2]n[1-4]", "r[1-2]n[4-1]", "4(x2),1" },
    function(text) return hosts.slurm_counts(text), hosts.slurm_names(text) end
  )
end

function targets.model()
  return of_memory("lupe-counts", function() return lupe.measure { "L2", source = "model", run = MARKED } end)
end

function targets.ledger()
  return of_memory(
    "lupe-counts",
    function() return lupe.measure { "FLOPS_DP", source = "exact", run = MARKED } end
  )
end

function targets.notes()
  return of_memory(
    "lupe-counts",
    function() return lupe.profile { run = { "build/tests/profile/flows" } } end
  )
end

function targets.markers()
  return of_memory(
    "lupe-markers",
    function() return lupe.measure { "OS", markers = true, cpus = pick { "N", false } or nil, run = MARKED } end
  )
end

function targets.pin_log()
  dofile "tests/abuse/scribble.lua" "lupe-draft"
  return function() return tostring(lupe.pin.run { report = true, quiet = true, unpack(MARKED) }) end
end

local round, rounds, first = targets[arg[1]](), tonumber(arg[2]), tonumber(arg[3] or 1)
local taken = 0
for seed = first, first + rounds - 1 do
  math.randomseed(seed)
  local start = os.clock()
  local ok, problem = xpcall(
    round,
    function(raised) return lupe.errors.is(raised) and raised or debug.traceback(raised) end
  )
  local slow = os.clock() - start > SLOWEST
  if slow or not ok and not lupe.errors.is(problem) then
    error(("seed %d, %q: %s"):format(seed, input or "", slow and "it takes too long" or problem), 0)
  end
  taken = taken + (ok and 1 or 0)
end
print(("%d taken, %d refused"):format(taken, rounds - taken))
