-- Whose work is whose, where measurements overlap, and where processes end or lose their parents as Lupe reads them.
local support = require "support"

local PRELUDE = [[
local function sh(script) return { "sh", "-c", '. ./waits.sh; ' .. script } end
local function execute(script) assert(os.execute('. ./waits.sh; ' .. script) == 0) end
local function measure(script) return lupe.measure { "OS", quiet = true, run = sh(script) } end
local function loads(result) return math.floor(result.counts.page_faults / 20000 + 0.25) end
-- Calls `meanwhile` after the first sample, and returns the whole run.
local function watch(script, meanwhile)
  local function each()
    if meanwhile then meanwhile() end
    meanwhile = nil
  end
  return lupe.watch { "OS", every = 0.001, quiet = true, run = sh(script), each = each }
end
]]

-- A load is 20,000 faults. Waiting starts no process, which would fault.
local WAITS = [[
load() { "$LOAD" 5000 0 0; }
ended() { while { read -r _ _ state _ </proc/$1/stat; } 2>/dev/null && [ $state != Z ]; do :; done; }
# Leaves a load to the reaper, and waits for its end.
orphan() { (load & echo $! >pid); read pid <pid; ended $pid; }
]]

-- Runs Lua code where there are the FIFOs go and done, and where faults come from /proc.
local function run(code)
  local folder = support.folder()
  support.run { "mkfifo", folder .. "/go", folder .. "/done" }
  support.write(folder .. "/waits.sh", WAITS)
  local options = { cwd = folder, env = { LOAD = support.program "os_load" } }
  options.through = { support.program "deny_perf" }
  return (support.lua(PRELUDE .. code, options))
end

describe("a measurement", function()
  it("lacks the orphans of what an earlier one left running, and buries them", function()
    local code = [[
      measure '(read _ <go; orphan; echo >done; read _ <go) &'
      print(loads(measure 'echo >go; read _ <done'), (io.open("/proc/" .. io.open "pid":read())))
      execute 'echo >go']]
    assert.equal("0\tnil\n", run(code))
  end)

  it("of a function lacks what an earlier one left running", function()
    local code = [[
      measure '(read _ <go; load) & echo $! >pid'
      execute 'echo >go; read pid <pid; ended $pid'
      print(loads(lupe.measure { "OS", fn = function() measure "load" end }))]]
    assert.equal("1\n", run(code))
  end)
end)

describe("a watch", function()
  it("lacks what the script measures and runs between samples", function()
    local code = [[
      print(loads(watch("read _ <go", function()
        print(loads(measure "load"))
        execute "load; echo >go"
      end)))]]
    assert.equal("1\n0\n", run(code))
  end)

  it("leaves the script's own children to the script", function()
    local code = [[
      local pipe
      local whole = watch("read pid <go; ended $pid", function()
        pipe = io.popen ". ./waits.sh; load; echo $$ >go"
      end)
      print(loads(whole), pipe:close())]]
    assert.equal("0\ttrue\n", run(code))
  end)

  it("keeps an orphan that appears during a measurement inside it", function()
    local code = [[
      print(loads(watch("read _ <go; orphan; echo >done", function()
        print(loads(measure "echo >go; read _ <done"))
      end)))]]
    assert.equal("0\n1\n", run(code))
  end)

  it("lacks what a measurement inside it left running", function()
    local code = [[
      local whole = watch("read _ <done", function()
        measure "(load; echo >go; read _ <go) &"
        execute "read _ <go; echo >done"
      end)
      print(loads(whole), #whole.notices)
      execute "echo >go"]]
    assert.equal("0\t0\n", run(code))
  end)

  it("has the command's time, however long the script takes over a sample", function()
    local code = [[
      local start, ended = lupe.core.system.now(), nil
      local whole = watch("echo $$ >done", function()
        execute "read pid <done; ended $pid"
        repeat until #lupe.core.system.list "/proc/self/task" == 1 -- the end has been noted
        ended = lupe.core.system.now()
        execute "sleep 0.1"
      end)
      print(whole.time <= ended - start)]]
    assert.equal("true\n", run(code))
  end)
end)

describe("the totals of a running process", function()
  it("keep a descendant that loses its parent", function()
    local code = [[
      local pipe = io.popen(". ./waits.sh; echo $$; mkfifo loaded hold; " ..
        "( (load; echo >loaded; read _ <hold) & read _ <loaded; echo >done; read _ <go); " ..
        "load; echo >done; read _ <go")
      local pid = pipe:read "*n"
      execute "read _ <done"
      print(loads(lupe.measure { "OS", pid = pid, run = sh "echo >go; read _ <done" }))
      execute "echo >go; echo >hold"]]
    assert.equal("1\n", run(code))
  end)

  it("keep one that nobody among them waits for, and say so", function()
    local code = [[
      local script = "mkfifo loaded hold; " ..
      "( (load; echo >loaded; read _ <hold) & echo $! >pid; read _ <loaded; echo >done; read _ <go); " ..
      "echo >done; read _ <go; load; echo >done; read _ <go"
      -- Orphans come here.
      local ffi = require "ffi"
      ffi.cdef "int prctl(int, unsigned long, unsigned long, unsigned long, unsigned long); int waitpid(int, int *, int);"
      ffi.C.prctl(36, 1, 0, 0, 0)
      local pipe = io.popen(". ./waits.sh; echo $$; " .. script)
      local census = require("lupe.census").new(pipe:read "*n")
      execute "read _ <done"
      local before = census:read()[3]
      execute "echo >go; read _ <done"
      census:read()
      execute "echo >hold; echo >go"
      local orphan = io.open "pid":read "*n"
      repeat until ffi.C.waitpid(orphan, nil, 0) == orphan
      execute "read _ <done"
      print(loads { counts = { page_faults = census:read()[3] - before } }, census.lost)
      execute "echo >go"]]
    assert.equal("1\ttrue\n", run(code))
  end)

  it("have a child that is reaped just after its parent was read", function()
    local code = [[
      local pipe = io.popen ". ./waits.sh; echo $$; (load; echo >done; read _ <go); echo >done; read _ <go"
      local pid, open, reaped = pipe:read "*n", lupe.files.open, false
      execute "read _ <done"
      function lupe.files.open(path, mode)
        local file = open(path, mode)
        if path ~= ("/proc/%d/stat"):format(pid) then return file end
        local function read(_, size)
          local text = file:read(size)
          if not reaped then execute "echo >go; read _ <done" end
          reaped = true
          return text
        end
        local function forward(method) return function(_, word) return file[method](file, word) end end
        return { read = read, seek = forward "seek", setvbuf = forward "setvbuf" }
      end
      print(loads { counts = { page_faults = require("lupe.census").new(pid):read()[3] } })
      execute "echo >go"]]
    assert.equal("1\n", run(code))
  end)
end)
