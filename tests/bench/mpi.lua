-- What lupe mpirun adds to a launcher, and the merge of a large job.
local bench = require "support.bench"
local lupe = require "lupe"

local RANKS, REGIONS = 10000, 20
local env =
  { OMPI_ALLOW_RUN_AS_ROOT = 1, OMPI_ALLOW_RUN_AS_ROOT_CONFIRM = 1, OMPI_MCA_oob_tcp_if_include = "lo" }

for _, launcher in ipairs { "mpirun.openmpi", "mpiexec.mpich" } do
  if bench.has(launcher) then
    local function through(...) return { bench.lupe, "mpirun", "--launcher", launcher, "-np", 2, ... } end
    local results = bench.compare("Two ranks of `true`", {
      { launcher, run = { launcher, "-n", 2, "true" }, env = env },
      { "lupe mpirun", run = through "true", env = env },
      { "lupe mpirun -g OS", run = through("-g", "OS", "true"), env = env },
    }, 15)
    bench.target("milliseconds more than the launcher", 1e3 * (results[3].min - results[1].min), 30)
  end
end

-- One real rank with its regions, and the others as copies whose FLOPs differ.
local folder = os.tmpname()
os.remove(folder)
lupe.files.make_folder(folder)
local script = ("for i = 1, %d do lupe.region('region' .. i, function() end) end"):format(REGIONS)
local sample, paths = folder .. "/sample.json", {}
local perfctr =
  { bench.lupe, "perfctr", "-C", "N:0", "-g", "FLOPS_DP", "-m", "-o", sample, bench.lupe, "-e", script }
assert(lupe.command.run(lupe.command.resolve(perfctr, { PMI_RANK = 0, PMI_SIZE = RANKS })).status == 0)
local text = assert(lupe.files.read(sample))
local message = require("lupe.mpi.parts").pack(lupe.load(sample))
os.remove(sample)
local head, tail = text:match '^(.*)"rank": 0(.*)$'
local pieces = {}
for piece in (head .. '"flops_dp": 0'):gmatch '(.-)"flops_dp": %d+' do
  pieces[#pieces + 1] = piece
end
for rank = 0, RANKS - 1 do
  paths[rank + 1] = ("%s/%d.json"):format(folder, rank)
  local flops = '"flops_dp": ' .. math.random(1e9)
  lupe.files.write(paths[rank + 1], table.concat(pieces, flops) .. '"rank": ' .. rank .. tail)
end

local function peak_gigabytes()
  return lupe.files.read("/proc/self/status"):match "VmHWM:%s*(%d+)" * 1024 / 1e9
end

local function from_files() lupe.formats.render(lupe.mpi.merge(paths), "txt") end

local function from_messages()
  local wire, parts, shapes = require "lupe.mpi.wire", {}, {}
  local frames = table.concat(wire.frames("ab", 0, message))
  local receive = wire.receiver("ab", function() end, function(_, own)
    parts[#parts + 1], own.rank = require("lupe.mpi.parts").unpack(own, shapes), #parts
  end)
  for _ = 1, RANKS do
    receive(frames)
  end
  lupe.formats.render(require("lupe.mpi.merge").parts(parts, RANKS), "txt")
end

local function afresh(fn)
  return function()
    jit.flush() -- compiled code keeps the last result alive
    collectgarbage()
    collectgarbage()
    fn()
  end
end

local results = lupe.errors.ensure(
  function()
    return bench.compare(("%d ranks with %d regions, to a report"):format(RANKS, REGIONS), {
      { ("lupe report, from %s of files"):format(lupe.text.bytes(RANKS * #text)), fn = afresh(from_files) },
      { "lupe mpirun, from messages", fn = afresh(from_messages) },
    }, 1)
  end,
  function()
    for _, path in ipairs(paths) do
      os.remove(path)
    end
    os.remove(folder)
  end
)
bench.target("seconds to merge", math.max(results[1].median, results[2].median), 5)
bench.target("gigabytes to merge", peak_gigabytes(), 1)
