local lupe = require "lupe"
local support = require "support"

local a, b = support.two_cpus()
local function run_true(...) return lupe.measure { run = { "true" }, cpus = { a, b }, ... } end

describe("lupe.measure", function()
  it("gives the command an environment and files", function()
    local folder = support.folder()
    local r = lupe.measure {
      "OS",
      run = { "sh", "-c", 'cat; echo "$A ${HOME-none} $1" >&2; exit 2', "sh", 2 ^ 53 },
      env = { A = 1, HOME = false },
      stdin = support.write(folder .. "/in", "in\n"),
      stdout = folder .. "/out",
      stderr = folder .. "/out",
      quiet = true,
    }
    assert.equal("in\n1 none 9007199254740992\n", support.read(folder .. "/out"))
    assert.same({ 2, { "sh ended with status 2" } }, { r.exit, r.notices })
  end)

  it("joins several groups in its shortcuts", function()
    local r = run_true("OS", "CLOCK")
    assert.equal(r.results[1].columns[1].counts.cpu_time, r.columns[1].counts.cpu_time)
    assert.equal(r.results[2].columns[1].metrics["Clock [MHz]"], r.columns[1].metrics["Clock [MHz]"])
    assert.same({ "kernel", "probe" }, { r.sources.page_faults, r.sources.clock })
  end)

  it("measures a function, and restores the pinning even if it fails", function()
    local before, during, cpu_before = lupe.pin.current(), nil, os.clock()
    local r = lupe.measure {
      "OS",
      cpus = a,
      fn = function()
        during = lupe.pin.current()
        local start = os.clock()
        repeat
        until os.clock() - start > 0.02
      end,
    }
    assert.same({ a }, during)
    support.between(0.019, r.counts.cpu_time, os.clock() - cpu_before + 1e-5)
    assert.is_true(r.time >= 0.019)
    support.contains(
      support.failure(lupe.measure, { "OS", cpus = a, fn = function() error "boom" end }),
      "boom"
    )
    assert.same(before, lupe.pin.current())
  end)

  it("names the file and line of a slip", function()
    for code, message in pairs {
      ['lupe.measure { "OS", cpu = 0, run = "true" }'] = "unknown key of lupe.measure 'cpu'\n  Did you mean cpus?",
      ['lupe.measure { "OS", run = true }'] = "'run' of lupe.measure must be a table or string, not a boolean",
      ['lupe.measure { group = "OS", run = "true" }'] = "the groups of lupe.measure come first, with no key",
      ['lupe.measure { "OS" }'] = "lupe.measure takes",
      ['lupe.measure { "OS", run = "ls -l" }'] = "ls -l: command not found\n  Give the program and each argument",
      ['lupe.counters { "cpu_tme" }'] = "unknown group 'cpu_tme'\n  Did you mean cpu_time?",
      ['lupe.counters({ "cpu_time" }).start()'] = "write counters:start(), with a colon",
    } do
      local script = support.write(support.folder() .. "/s.lua", "\n" .. code)
      support.contains(support.lupe({ script }).err, script .. ":2: " .. message)
    end
  end)

  it("leaks no descriptor and no memory", function()
    local code = [[
      local function state() for _ = 1, 9 do collectgarbage() end
        return #lupe.files.list "/proc/self/fd", collectgarbage "count" end
      local function round(times)
        for _ = 1, times do
          lupe.measure { "OS", fn = os.time }
          lupe.measure { "OS", run = "true", stdout = "/dev/null" }
        end
      end
      jit.off() round(20)
      local descriptors, memory = state()
      collectgarbage "stop" round(200)
      print(#lupe.files.list "/proc/self/fd" - descriptors, select(2, state()) - memory < 64)]]
    assert.equal("0\ttrue\n", (support.lua(code)))
  end)
end)

describe("lupe.counters", function()
  local ffi = require "ffi"
  pcall(ffi.cdef, "char *mmap(void *, size_t, int, int, int, long); int munmap(void *, size_t);")

  local function touch(pages)
    for _ = 1, pages do -- one mapping each, so that no huge page can serve them
      local page = ffi.C.mmap(nil, 4096, 3, 0x22, -1, 0)
      page[0] = 1
      ffi.C.munmap(page, 4096)
    end
  end

  local function faults_so_far() return support.usage("self").faults end

  it("adds up the spans between start and stop", function()
    local counters = lupe.counters { "page_faults", "OS" }
    assert.equal(0, counters:read().page_faults)
    -- The heap faults too, so a count lies between what the kernel tells just inside the spans and just outside.
    local least, most = 0, 0
    local function span()
      local outside = faults_so_far()
      counters:start()
      local inside = faults_so_far()
      touch(2000)
      least = least + faults_so_far() - inside
      local running = counters:read().page_faults
      support.between(least, running, most + faults_so_far() - outside)
      local stopped = counters:stop()
      most = most + faults_so_far() - outside
      support.between(running, stopped.page_faults, most)
      return stopped
    end
    local stopped = span()
    touch(2000)
    assert.same(stopped, counters:read())
    assert.is_true(span().page_faults >= 4000)
    assert.equal(
      counters:read().page_faults / counters:read().time,
      counters:result().metrics["Page faults [1/s]"]
    )
    support.contains(support.failure(counters.stop, counters), "not running")
    counters:close()
    support.contains(support.failure(counters.read, counters), "closed")
  end)

  it("counts the FLOPs of a Lua function and of a call into BLAS under lupe --source exact", function()
    if jit.arch ~= "x64" then pending "the translator runs on x86-64 only" end
    local code = [[
      local ffi = require "ffi"
      ffi.cdef "double cblas_ddot(int, const double *, int, const double *, int);"
      local blas, n = ffi.load "libopenblas.so.0", 1e6
      local x = ffi.new("double[?]", n, 1.5)
      local function flops(fn) return lupe.measure({ "FLOPS_DP", fn = fn }).counts.flops_dp / n end
      print(flops(function() end))
      print(("%.2f"):format(flops(function() blas.cblas_ddot(n, x, 1, x, 1) end)))
      print(("%.2f"):format(flops(function() for i = 0, 999999 do x[i] = x[i] * 3 + 1 end end)))]]
    assert.same(
      { status = 0, out = "0\n2.00\n2.00\n", err = "" },
      support.lupe { "--source", "exact", "-e", code }
    )
  end)
end)

describe("a result", function()
  it("explains a metric by its formula, values and sources", function()
    local r = run_true "OS"
    local text = r:explain "Page faults [1/s]"
    support.contains(text, "Formula: c.page_faults / c.time\n")
    assert.matches(("\npage_faults +%d +kernel "):format(r.counts.page_faults), text)
    support.contains(support.failure(r.explain, r, "Page fault [1/s]"), "Did you mean Page faults [1/s]?")
  end)

  it("derives a metric from the counts of all its groups, with no second run", function()
    local r = run_true("page_faults", "CLOCK")
    local value = r:metric("x", function(c) return c.page_faults + c.clock end)
    assert.equal(r.counts.page_faults + r.counts.clock, value)
    assert.equal(value, r.metrics.x)
    assert.equal(
      r.columns[1].counts.clock,
      r:metric("x", function(c) return c.clock end) and r.columns[1].metrics.x
    )
    assert.equal(1, select(2, tostring(r):gsub("\nx ", "")))
    assert.same(
      { nil, "it is a ratio over zero" },
      { r:metric("x", function(c) return 1 / (c.page_faults - r.counts.page_faults) end) }
    )
    support.contains(
      support.failure(r.metric, r, "y", function(c) return c.loads end),
      "loads was not counted in this run"
    )
    support.contains(
      support.failure(r.metric, r, "y", function(c) return c.pagefaults end),
      "Did you mean page_faults?"
    )
  end)

  it("tells two formulas on one line apart", function()
    local metrics =
      loadstring 'return { { "a", function(c) return c.cpu_time + 1 end }, { "b", function(c) return c.cpu_time + 2 end } }'()
    assert.same(
      { a = "c.cpu_time + 1", b = "c.cpu_time + 2" },
      run_true({ metrics = metrics }).results[1].formulas
    )
  end)
end)

describe("lupe.load", function()
  local folder = support.folder()
  local r = run_true("OS", "CLOCK")
  r.results[1].total.counts.page_faults, r.processes = 2 ^ 53 - 1, { { name = "é\n" } }
  r:save(folder .. "/r.json")
  local stored = support.read(folder .. "/r.json")

  local function load(text) return lupe.load(support.write(folder .. "/other.json", text)) end

  it("reads a result back whole, with every digit and a tool's own keys", function()
    local loaded = load("\239\187\191" .. stored:gsub("\n", "\r\n"))
    assert.equal(2 ^ 53 - 1, loaded.counts.page_faults)
    assert.equal(stored, lupe.formats.render(loaded, "json"))
    assert.equal(tostring(r), tostring(loaded))
    assert.equal(r:explain "CPI", loaded:explain "CPI")
    assert.equal(2 ^ 53 - 2, loaded:metric("less", function(c) return c.page_faults - 1 end))
  end)

  it("needs only the keys of the format's core", function()
    local loaded =
      load [[{ "format": 1, "machine": {}, "results": [ { "group": "G", "region": "inner", "missing": { "CPI": "no PMU" },
      "formulas": { "Rate": "c.flops_dp / c.time" }, "time_source": "translated",
      "total": { "time": 1.5, "counts": { "flops_dp": 3 }, "metrics": { "Rate": 2, "CPI": null } } } ] }]]
    assert.equal(2, loaded.regions.inner.metrics.Rate)
    assert.equal(6, loaded.regions.inner:metric("Twice", function(c) return 2 * c.flops_dp end))
    assert.matches("\nCPI +%- +%[1%]\nRate +2 +%[2%]", tostring(loaded))
  end)

  it("says that a file is truncated, wherever it was cut", function()
    for length = 1, #stored - 2, 7 do
      assert.matches("other.json:%d+: the file is truncated", support.failure(load, stored:sub(1, length)))
    end
  end)

  it("says that a file is foreign", function()
    for text, message in pairs {
      [""] = "is empty",
      ["group,region\n"] = "holds no JSON object",
      ['{ "traceEvents": [] }'] = "is JSON, but not a result of Lupe's",
      ['{ "format": 2 }'] = "has format 2",
      ['{ "format": 1,\n oops: 1,\n "a": 1 }'] = "other.json:2: this is not valid JSON",
      [stored:gsub('"major_faults": %d+', '"x": "1"', 1)] = "results[0].total.counts.x must be a number",
      ['{ "a": ' .. ("["):rep(500) .. ("]"):rep(500) .. "}"] = "too many nested",
    } do
      support.contains(support.failure(load, text), message)
    end
  end)

  it("gives a result that can be shown, or a clear error, whatever value is changed #fuzz", function()
    math.randomseed(9)
    for _ = 1, support.rounds(300) do
      local document = require("cjson").decode(stored)
      local holder, key = document, "results"
      while type(holder[key]) == "table" and next(holder[key]) and math.random() < 0.8 do
        local keys = lupe.text.keys(holder[key])
        holder, key = holder[key], keys[math.random(#keys)]
      end
      holder[key] = ({ 1.5, "x", {}, { 1 }, { a = {} }, true, require("cjson").null })[math.random(7)]
      local ok, loaded = pcall(load, require("cjson").encode(document))
      assert(ok or lupe.errors.is(loaded), loaded)
      for _, suffix in ipairs(ok and { "txt", "csv", "json" } or {}) do
        assert.is_string(lupe.formats.render(loaded, suffix))
      end
    end
  end)
end)

describe("a slip in the arguments of lupe.measure", function()
  for cause, options in pairs {
    ["word 2 of the command is a nil"] = { "OS", run = { [1] = "true", [3] = "x" } },
    ["word 2 of the command holds a zero byte"] = { "OS", run = { "true", "a\0b" } },
    ["a command is a list of words, and has no key 'cwd'"] = { "OS", run = { "true", cwd = "/" } },
    ["the environment is a table of names and values"] = { "OS", run = { "true" }, env = { "A=B" } },
    ["the variable A is a table"] = { "OS", run = { "true" }, env = { A = {} } },
    ["a group is a name or a table, not a nil"] = { [1] = "OS", [3] = "CLOCK", run = { "true" } },
  } do
    it(
      "is refused: " .. cause,
      function() support.contains(support.failure(lupe.measure, options), cause) end
    )
  end
end)

describe("a count that cannot be had", function()
  it("is named in the refusal", function()
    local refusal = support.failure(lupe.measure, { "flops_dp", source = "kernel", run = { "true" } })
    assert.is_nil(refusal:find "Custom")
  end)
end)

describe("a name that a quantity and a group share", function()
  it("means the one that is spelt so", function()
    assert.same({ "instructions" }, lupe.group.find("instructions").counts)
    assert.equal("INSTRUCTIONS", lupe.group.find("INSTRUCTIONS").name)
    assert.equal("OS", lupe.group.find("os").name)
  end)
end)

describe("a tool that takes -v for itself", function()
  it("has it in its help once", function()
    local tool = { command = "t", options = { { "-v --verbose", help = "Say more" } } }
    assert.matches(
      "  %-v, %-%-verbose +Say more\n  %-h, %-%-help [^\n]+\n  %-%-version ",
      lupe.options.help(tool)
    )
  end)
end)

describe("Lua that a word processor has saved", function()
  for expected, text in pairs {
    ["x.lua:2: .*no%-break space"] = "return {\n  summary = 1\194\160}",
    ["x.lua:2: .*curly quotes"] = "return {\r\n  summary = \226\128\156a b\226\128\157 }",
    ["x.lua is not UTF%-8"] = "\255\254" .. ("return {}"):gsub(".", "%0\0"),
  } do
    it("is refused as a script, a tool and a group: " .. expected, function()
      local folder = support.folder()
      local path = support.write(folder .. "/apps/x.lua", text)
      for _, words in ipairs { { path }, { "x" }, { "perfctr", "-g", path, "true" } } do
        assert.matches(expected, support.lupe(words, { env = { LUPE_PATH = folder } }).err)
      end
    end)
  end
end)

describe("a stored result", function()
  it("with an unknown source of time is refused, since its rates would lose their mark", function()
    local path = support.folder() .. "/result.json"
    lupe.measure({ "OS", run = { "true" } }):save(path)
    support.write(path, (support.read(path):gsub('"native"', '"Translated"')))
    support.contains(support.failure(lupe.load, path), 'time_source must be "native", "translated"')
  end)
end)

describe("lupe.show", function()
  it("lays out records, maps and lists", function()
    assert.equal(
      "n  name\n-  ----\n1  a\n2  -",
      (lupe.show.text({ { n = 1, name = "a" }, { n = 2 } }):gsub("2 +", "2  "):gsub("1 +", "1  "))
    )
    assert.equal("a  9007199254740992\nb  { 1, 2 }", lupe.show.text { a = 2 ^ 53, b = { 1, 2 } })
    assert.matches(
      "and 7 more",
      lupe.show.text({ { 1 }, { 1 }, { 1 }, { 1 }, { 1 }, { 1 }, { 1 }, { 1 }, { 1 } }, 2)
    )
  end)

  it("ends on a table that holds itself", function()
    local list, map = {}, {}
    list[1], list[2], map.self = 1, list, map
    assert.is_true(#lupe.show.text(list) + #lupe.show.text(map) < 2000)
  end)
end)

describe("a hot loop over pairs", function()
  it("stays out of the compiled code of a LuaJIT that miscompiles it", function()
    if jit.arch ~= "x64" or not jit.version:find "beta" then pending "this LuaJIT compiles it rightly" end
    local code = [[require("jit.dump").on "i"
      local sum, map = 0, { a = 1, b = 2, c = 3 }
      for _ = 1, 1e5 do for _, value in pairs(map) do sum = sum + value end end]]
    support.contains(support.run({ "luajit", "-e", code }).out, "lj_vm_next")
    assert.is_nil(support.lua(code):find "lj_vm_next")
  end)
end)

describe("a user's file of Lua that an editor spoilt", function()
  for kind, arguments in pairs {
    rules = { "diagnose", "true" },
    kernels = { "bench", "mine" },
    checks = { "doctor", "mine" },
    sources = { "perfctr", "-g", "OS", "true" },
    apps = { "mine" },
    ["groups/cpus"] = { "groups", "--cpu", "mine" },
  } do
    it("is refused with the cause in " .. kind, function()
      local folder = support.folder()
      local path = ("%s/%s/mine.lua"):format(folder, kind)
      support.run { "mkdir", "-p", folder .. "/" .. kind }
      for text, cause in pairs {
        ["\nreturn\194\160{ a = 1 } b"] = ":2: .*no%-break space",
        ["\255\254r\0e\0"] = " is not UTF%-8 text",
      } do
        support.write(path, text)
        local run = support.lupe(arguments, { env = { LUPE_PATH = folder } })
        support.contains(run.out .. run.err, path)
        assert.matches(cause, run.out .. run.err)
      end
    end)
  end
end)
