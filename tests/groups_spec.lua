local lfs = require "lfs"
local lupe = require "lupe"
local support = require "support"

describe("a user's group", function()
  local function home_with(files)
    local home = support.folder()
    for name, text in pairs(files) do
      support.write(home .. "/lupe/" .. name, text)
    end
    return { env = { XDG_CONFIG_HOME = home } }, home .. "/lupe"
  end
  local GOOD =
    'return {\n  summary = "Mine",\n  metrics = {\n    { "one", function(c) return c.time / c.time end },\n  },\n}\n'

  it("comes before Lupe's own, after $LUPE_PATH, and never from the current folder", function()
    local home, folder =
      home_with { ["groups/OS.lua"] = GOOD, ["first/groups/OS.lua"] = GOOD:gsub("Mine", "First") }
    assert.matches("\nOS +timer +Mine\n", support.lupe({ "groups" }, home).out)
    home.env.LUPE_PATH = ":" .. folder .. "/first"
    assert.matches("\nOS +timer +First\n", support.lupe({ "groups" }, home).out)
    assert.matches(
      "\nOS +kernel",
      support.lupe({ "groups" }, { cwd = folder, env = { LUPE_PATH = ":" } }).out
    )
  end)

  it("may have CRLF and a byte-order mark", function()
    local home = home_with { ["groups/G.lua"] = "\239\187\191" .. GOOD:gsub("\n", "\r\n") }
    local entry = support.perfctr({ "-g", "G", "true" }, home).results[1]
    assert.same({ 1, "c.time / c.time" }, { entry.total.metrics.one, entry.formulas.one })
  end)

  for message, text in pairs {
    ["G.lua:3: '}' expected"] = GOOD:gsub('"Mine",', '"Mine"'),
    ["G.lua:2: unknown key of a group 'sumary'\n  Did you mean summary?"] = GOOD:gsub("summary", "sumary"),
    ["G.lua:4: unknown quantity 'flop_dp'\n  Did you mean flops_dp?"] = GOOD:gsub("/ c.time", "/ c.flop_dp"),
    ["G.lua:2: unknown quantity 'cylces'\n  Did you mean cycles?"] = GOOD:gsub(
      'summary = "Mine"',
      'counts = { "cylces" }'
    ),
    ["G.lua:4: the formula of 'one' fails: 'cycles' is not defined (write c.cycles"] = GOOD:gsub(
      "/ c.time",
      "/ cycles"
    ),
    ["G.lua:4: the formula of 'one' returns nothing"] = GOOD:gsub("return c.time", "local _ = c.time"),
    ["G.lua:4: a metric is a label and a function"] = GOOD:gsub("function.-end", '"c.time"'),
    ["G.lua:2: unknown group 'CLOK'\n  Did you mean CLOCK?"] = GOOD:gsub(
      'summary = "Mine"',
      'include = { "CLOK" }'
    ),
    ["H.lua:1: groups include each other: G -> H -> G"] = GOOD:gsub('summary = "Mine"', 'include = { "H" }'),
    ["G.lua:1: a group's file must return a table"] = "",
  } do
    it("is refused before the command starts: " .. message:match "[^\n]*", function()
      local home = home_with { ["groups/G.lua"] = text, ["groups/H.lua"] = 'return { include = { "G" } }' }
      local run = support.lupe({ "perfctr", "-g", "G", "echo", "ran" }, home)
      assert.same({ 125, "" }, { run.status, run.out })
      support.contains(run.err, message)
      local list = support.lupe({ "perfctr", "-a" }, home)
      assert.equal(0, list.status)
      assert.matches("\nG +%-.*\nOS +kernel.*\nG[:,] ", list.out)
    end)
  end

  it("loses only the metric whose formula fails after the run", function()
    local failing = '{ "bad", function(c) assert(c.page_faults > 1e6, "too few") return 1 end },\n    { "one"'
    local home = home_with { ["groups/G.lua"] = GOOD:gsub('{ "one"', failing) }
    local entry = support.perfctr({ "-g", "G", "true" }, home).results[1]
    assert.matches("^the formula fails: .*G.lua:4: too few", entry.missing.bad)
    assert.is_true(entry.total.metrics.one == 1 and entry.total.counts.page_faults > 0)
  end)

  it("counts what a formula reads only in a branch", function()
    local group = {
      counts = { "page_faults" },
      metrics = { { "m", function(c) return c.page_faults > 1e6 and 0 or c.cpu_time end } },
    }
    local r = lupe.measure { group, run = { "true" } }
    assert.is_true(r.metrics.m > 0 and r.metrics.m == r.counts.cpu_time)
  end)

  it("is saved with the variables that it uses, and replaces nothing unasked", function()
    local home, folder = home_with {}
    local code = [[
      offset = 0.1
      local weights, floor = { faults = 2, ["end"] = { -1 / 0 } }, math.floor
      local function power(x, n) return n == 0 and 1 or x * power(x, n - 1) end
      local g = lupe.group { summary = 'a "b"\n', include = { "CLOCK" }, metrics = {
        { "m", function(c) return floor(power(weights.faults, 3) * c.page_faults) + math.max(offset, weights["end"][1]) end } } }
      g:save("MINE", { overwrite = ... == "again" })
      print(lupe.groups.MINE.summary)]]
    assert.equal('a "b"\n\n', (support.lua(code, home)))
    local total = support.perfctr({ "-g", "MINE", "true" }, home).results[1].total
    assert.equal(8 * total.counts.page_faults + 0.1, total.metrics.m)
    support.write(folder .. "/groups/MINE.lua", GOOD)
    support.contains(support.lupe({ "-e", code }, home).err, "MINE.lua exists")
    assert.equal(GOOD, support.read(folder .. "/groups/MINE.lua"))
    assert.equal(0, support.lupe({ "-e", code, "again" }, home).status)
    assert.not_equal(GOOD, support.read(folder .. "/groups/MINE.lua"))
  end)

  it("says when it is saved under the name of a built-in group", function()
    local home, code = home_with {}, 'lupe.group({ counts = { "page_faults" } }):save(...)'
    assert.equal("", support.lupe({ "-e", code, "MINE" }, home).err)
    support.contains(
      support.lupe({ "-e", code, "DATA" }, home).err,
      "DATA.lua now takes the place of Lupe's own"
    )
  end)

  it("is not saved if a variable cannot be written", function()
    for value, what in pairs {
      ["io.stdout"] = "a userdata",
      ["os.time"] = "a C function",
      ["setmetatable({}, {})"] = "an object",
      ["{} v.v = v"] = "something that refers to itself",
    } do
      local home, folder = home_with {}
      local code =
        'local v = %s lupe.group({ metrics = { { "m", function(c) return v and c.time end } } }):save "G"'
      support.contains(
        support.lupe({ "-e", code:format(value) }, home).err,
        "uses the variable 'v', which holds " .. what
      )
      assert.is_nil(lfs.attributes(folder))
    end
  end)

  it("is copied by lupe edit once, and checked after the editor", function()
    local home, folder = home_with {}
    home.env.VISUAL = "sed -i 's/CPU time,/My time,/'"
    assert.equal(0, support.lupe({ "edit", "OS" }, home).status)
    home.env.VISUAL = "sed -i s/c.cpu_time/c.cpu_tim/"
    local run = support.lupe({ "edit", "OS" }, home)
    assert.matches("OS.lua:%d+: unknown quantity 'cpu_tim'", run.err)
    support.contains(support.read(folder .. "/groups/OS.lua"), "My time,")
    assert.equal(folder .. "/apps/perfctr.lua\n", support.lupe({ "edit", "-p", "perfctr" }, home).out)
    support.contains(support.lupe({ "edit", "FLOP_DP" }, home).err, "Did you mean FLOPS_DP?")
  end)

  it("has a tool beside it, with help and options", function()
    local tool = [[return { summary = "Greet", options = { { "-n --name", value = "WHO", help = "Whom" } },
      main = function(options, operands) print(options.name, operands[1]) return 3 end }]]
    local home =
      home_with { ["apps/hello.lua"] = tool, ["apps/broken.lua"] = "return {\nmian = 1, main = print }" }
    assert.same({ status = 3, out = "x\ty\n", err = "" }, support.lupe({ "hello", "y", "--name", "x" }, home))
    assert.matches("^Usage: lupe hello.*%-n, %-%-name WHO +Whom", support.lupe({ "hello", "-h" }, home).out)
    assert.matches("\n  broken +broken: .*\n  hello +Greet\n", support.lupe({ "-h" }, home).out)
    support.contains(support.lupe({ "broken" }, home).err, "broken.lua:2: unknown key of a tool 'mian'")
  end)
end)
