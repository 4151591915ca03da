-- Runs generated code on known data, natively or under QEMU, and says what plain Lua computes from the same data.
local ffi = require "ffi"
local support = require "support"

local kernels = {}

kernels.REPEATS, kernels.PASSES = 2, 3
local CARRIED_BYTES = 32 * 64

local MACHINES = {
  x64 = { tools = "x86_64-linux-gnu-", emulator = "qemu-x86_64" },
  arm64 = { tools = "aarch64-linux-gnu-", emulator = "qemu-aarch64" },
}

local function shell(line, ...)
  local run = support.run { "sh", "-ec", line, "sh", ... }
  assert(run.status == 0, run.err)
end

-- Why code for that architecture cannot run here, if it cannot.
function kernels.obstacle(architecture)
  local machine = MACHINES[architecture]
  for _, program in ipairs(architecture == jit.arch and {} or { machine.tools .. "gcc", machine.emulator }) do
    if support.run({ "which", program }).status ~= 0 then return program .. " is not installed" end
  end
end

local harnesses = { [jit.arch] = support.program "run_routines" }

-- Assembles all at once, each in a section of its own and with its own labels.
local function assemble(architecture, cases, folder)
  local parts = {}
  for i, case in ipairs(cases) do
    local own = case.assembly
      :gsub("%f[%w](value%d+)", "%1_" .. i)
      :gsub("pass%f[%W]", "pass_" .. i)
      :gsub("%.Lones", "%0_" .. i)
    parts[i] = (".quad end_%d - start_%d\n.p2align 6\nstart_%d:\n%s\n.p2align 6\nend_%d:\n"):format(
      i,
      i,
      i,
      own,
      i
    )
  end
  support.write(folder .. "/all.s", table.concat(parts))
  shell(
    'cd "$1"; "$2"as all.s; "$2"objcopy -O binary -j .text a.out all',
    folder,
    MACHINES[architecture].tools
  )
  local all, at, codes = support.read(folder .. "/all"), 0, {}
  for i = 1, #cases do
    local size = tonumber(ffi.cast("const uint64_t *", ffi.cast("const char *", all) + at)[0])
    codes[i], at = all:sub(at + 65, at + 64 + size), at + 64 + size
  end
  return codes
end

local function first_value(stream, index) return (index * 7 + stream * 3) % 11 + 1 end

local function c_type(kernel) return kernel.type == "single" and "float" or "double" end

-- Gives, for each kernel, its arrays after the run and `carried`, all from index 0.
function kernels.run(architecture, cases)
  local folder, requests = support.folder(), {}
  if not harnesses[architecture] then
    harnesses[architecture] = folder .. "/harness"
    shell(
      '"$1"gcc -O -static -o "$2" tests/programs/run_routines.c',
      MACHINES[architecture].tools,
      harnesses[architecture]
    )
  end
  for i, code in ipairs(assemble(architecture, cases, folder)) do
    local case = cases[i]
    local streams, bytes = case.streams or 0, kernels.PASSES * (case.step or 0)
    local length = bytes / (case.element or 8)
    local data = ffi.new(c_type(case) .. "[?]", streams * length)
    for at = 0, streams * length - 1 do
      data[at] = first_value(math.floor(at / length) + 1, at % length)
    end
    local header = ffi.new("uint64_t[4]", #code, streams, bytes, kernels.REPEATS)
    requests[i] = ffi.string(header, 32) .. code .. ffi.string(data, streams * bytes)
  end
  local emulator = architecture == jit.arch and "env" or MACHINES[architecture].emulator
  local run = support.run({ emulator, harnesses[architecture] }, { stdin = table.concat(requests) })
  assert(run.status == 0, run.err)
  local outcomes, at = {}, 0
  local function take(case, bytes)
    local values = ffi.new(c_type(case) .. "[?]", bytes / (case.element or 8))
    assert(at + bytes <= #run.out)
    ffi.copy(values, ffi.cast("const char *", run.out) + at, bytes)
    at = at + bytes
    return values
  end
  for i, case in ipairs(cases) do
    outcomes[i] = {}
    for stream = 1, case.streams or 0 do
      outcomes[i][stream] = take(case, kernels.PASSES * case.step)
    end
    outcomes[i].carried = take(case, CARRIED_BYTES)
  end
  return outcomes
end

local function expect(kernel, what, wanted, got)
  local tolerance = (kernel.type == "single" and 1e-5 or 1e-9) * math.max(1, math.abs(wanted))
  if not (wanted == got or math.abs(wanted - got) <= tolerance) then
    error(("%s: %s is %.17g, not %.17g\n%s"):format(kernel.name, what, got, wanted, kernel.assembly), 0)
  end
end

-- Applies `body` to each element as plain numbers, and compares. Streams are a, b, c and d, and `carried` names the
-- carried values in the order of their first use.
function kernels.check(kernel, outcome, body, carried, lanes)
  local length, names, states = kernels.PASSES * kernel.step / kernel.element, { "a", "b", "c", "d" }, {}
  local arrays, distance = {}, kernel.stride / kernel.element
  for stream = 1, kernel.streams do
    arrays[stream] = {}
    for index = 0, length - 1 do
      arrays[stream][index] = first_value(stream, index)
    end
  end
  for visit = 0, kernels.REPEATS * length - 1 do
    local index = visit % length
    local lane, set = index % distance, math.floor(index / distance) % kernel.sets
    if lane < lanes then
      local k = states[set * 64 + lane] or setmetatable({ sum = 0 }, { __index = function() return 1 end })
      states[set * 64 + lane] = k
      for stream = 1, kernel.streams do
        k[names[stream]] = arrays[stream][index]
      end
      body(k)
      for stream = 1, kernel.streams do
        arrays[stream][index] = k[names[stream]]
      end
    end
  end
  for stream = 1, kernel.streams do
    for index = 0, length - 1 do
      expect(kernel, ("%s[%d]"):format(names[stream], index), arrays[stream][index], outcome[stream][index])
    end
  end
  for key, k in pairs(states) do
    for place, name in ipairs(carried) do
      local register = math.floor(key / 64) * #carried + place - 1
      expect(kernel, "k." .. name, k[name], outcome.carried[register * 64 / kernel.element + key % 64])
    end
  end
end

return kernels
