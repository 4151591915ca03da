local lfs = require "lfs"
local support = require "support"

describe("the prompt on a pipe", function()
  local function session(input, options)
    options = options or {}
    options.stdin = input
    return support.lupe({}, options)
  end

  it(
    "prints values and nothing else",
    function()
      assert.same(
        { status = 0, out = '3\nx\ttrue\tnil\n9007199254740992\n{ 1, "a" }\n', err = "" },
        session '1 + 2\n"x", true, nil\ny = 1\n\n2^53\n{ 1, "a" }'
      )
    end
  )

  it(
    "keeps the last value in _, and a local for later lines",
    function()
      assert.equal(
        "6\n7\n12\n",
        session("2 * 3\nlocal a = _ + 1\nlocal function f() return a end\nf()\n_ + 5\n").out
      )
    end
  )

  it(
    "continues unfinished input",
    function()
      assert.equal("1\n2\n3\na\nb\n", session("for i = 1, 2 do\nprint(i)\nend\n1 +\n2\n[[a\nb]]\n").out)
    end
  )

  it(
    "reads CRLF and a byte-order mark",
    function() assert.equal("1\n2\n", session("\239\187\1911\r\n2\r\n").out) end
  )

  it("has the library under bare names, and prints results and topologies as tables", function()
    local run = session 'measure { "OS", run = { "true" } }\ntopology()\ngroups\n_.OS.name\n'
    assert.same({ 0, "" }, { run.status, run.err })
    assert.matches("\npage_faults +kernel +%d+\n.*\nCore +CPUs.*\nOS +kernel .*\nOS\n$", run.out)
  end)

  it("shows an error's cause and hint, goes on, and fails at the end", function()
    local run =
      session 'measure { "OSS", run = { "true" } }\nmesure {}\n1 +* 2\n"open\nprint "on"\nif true then\n'
    assert.same({ 1, "on\n" }, { run.status, run.out })
    support.contains(run.err, "unknown group 'OSS'\n  Did you mean OS?\n")
    support.contains(run.err, "(a nil value)\n  Did you mean measure?\n")
    support.contains(run.err, "input 3:1: unexpected symbol near '*'")
    support.contains(run.err, "unfinished string")
    support.contains(run.err, "ends in the middle")
  end)

  for input, expected in pairs {
    ["help"] = "lupe.measure",
    ["help(lupe.measure)"] = "Keys of options:",
    ["?cpus"] = "lupe.cpus(expression, options?)",
    ["?load"] = "Reads a stored result",
    ["json.encode?"] = "lupe.json.encode(value)",
    ['r = measure { "OS", run = "true" }\n?r'] = "Result:metric(label, fn)",
    ['r = measure { "OS", run = "true" }\n?r:explain'] = "how a value came about",
    ["?OS"] = "100 * c.cpu_time / c.time",
    ['help "page_faults"'] = "the kernel source gives it",
    ["?perfctr"] = "Usage: lupe perfctr",
    ["function f(x) return x end\n?f"] = "function(x) return x end",
  } do
    it("answers " .. input:match "[^\n]*$", function() support.contains(session(input).out, expected) end)
  end

  it("has help for every public member", function()
    local run =
      session "for name in pairs(lupe.reference.members()) do assert(#lupe.help.text(name) > 60, name) end"
    assert.same({ 0, "" }, { run.status, run.err })
  end)

  it("saves a group that was typed over several lines", function()
    local home = { env = { XDG_CONFIG_HOME = support.folder() } }
    local typed =
      'k = 2\ng = group { metrics = {\n{ "twice", function(c)\nreturn k * c.page_faults end } } }\ng:save "TWICE"\n'
    assert.equal(0, session(typed, home).status)
    local total = support.perfctr({ "-g", "TWICE", "true" }, home).results[1].total
    assert.equal(2 * total.counts.page_faults, total.metrics.twice)
  end)
end)

describe("completion", function()
  local complete = require("lupe.completion").complete
  local folder = support.folder()
  support.write(folder .. "/data/run.json", "")

  setup(function()
    _G.lupe, _G.r = require "lupe", require("lupe").measure { "OS", cpus = "N:0", run = { "true" } }
  end)

  for line, completed in pairs {
    ["x = meas"] = "x = measure",
    ["lupe.topo"] = "lupe.topology",
    ["print(r.counts.page"] = "print(r.counts.page_faults",
    ["r.columns[1].cou"] = "r.columns[1].counts",
    ['"a"..r.mac'] = '"a"..r.machine',
    ["r:ex"] = "r:explain",
    ['r:explain "CPU'] = 'r:explain "CPU utilization [%]',
    ['r.metrics["Page'] = 'r.metrics["Page faults [1/s]',
    ['measure { "FLOPS_D'] = 'measure { "FLOPS_DP',
    ['measure { "cpu_time,page_'] = 'measure { "cpu_time,page_faults',
    ['measure { "OS", run = { "x" }, nat'] = 'measure { "OS", run = { "x" }, native_time = ',
    ['measure { "OS", source = "k'] = 'measure { "OS", source = "kernel',
    ['measure { "OS", cpus = "E:S'] = 'measure { "OS", cpus = "E:S0',
    ["cpus 'S0:0@M:sc"] = "cpus 'S0:0@M:scatter",
    ['events = { m = "branch-m'] = 'events = { m = "branch-misses',
    ["function(n) return n.load_"] = "function(n) return n.load_bytes",
    ['lupe.load "' .. folder .. "/d"] = 'lupe.load "' .. folder .. "/data/",
    ['run = { "' .. folder .. "/data/"] = 'run = { "' .. folder .. "/data/run.json",
  } do
    it(line:gsub(folder:gsub("%p", "%%%0"), "DIR"), function()
      if line:find "E:S$" and require("lupe").topology().sockets > 1 then
        pending "there are several sockets"
      end
      assert.equal(completed, (complete(line)))
    end)
  end

  it("offers the choices, and survives any line", function()
    assert.same({ "c.cpu_", { "cpu_migrations", "cpu_time" }, 2 }, { complete "c.cpu" })
    math.randomseed(11)
    local pieces = {
      "r",
      ".",
      ":",
      "..",
      '"',
      "'",
      "\\",
      "[",
      "]",
      "{",
      "}",
      "(",
      "1",
      " ",
      "cpus",
      "explain",
      "=",
      "%",
      "lupe",
      "?",
    }
    for _ = 1, 2000 do
      local words = {}
      for i = 1, math.random(8) do
        words[i] = pieces[math.random(#pieces)]
      end
      local line = table.concat(words)
      assert.equal(line, (complete(line) or line):sub(1, #line))
    end
  end)
end)

describe("the prompt on a terminal", function()
  local ENTER, TAB, UP, CTRL_C, CTRL_D, READY = "\\015", "\\011", "\\033[A", "\\003", "\\004", "<lupe> "

  -- Plays the steps after the first prompt has appeared, and leaves with Ctrl-D.
  local function play(steps, state, arguments)
    local script = READY .. "\n" .. table.concat(steps, "\n") .. "\n" .. READY .. "\n>" .. CTRL_D .. "\n"
    local env = { TERM = "xterm", INPUTRC = "/dev/null", XDG_STATE_HOME = state or support.folder() }
    local run =
      support.lupe(arguments or {}, { through = { support.program "typist" }, stdin = script, env = env })
    assert.equal(0, run.status, run.out)
    return run.out
  end

  it(
    "completes with Tab, and lists the choices",
    function()
      play {
        ">#lupe.cp" .. TAB .. '"N:0" + 41' .. ENTER,
        "<42",
        READY,
        '>measure{"FLOPS_' .. TAB .. TAB,
        "< FLOPS_SP",
        READY,
        ">" .. CTRL_C,
      }
    end
  )

  it("keeps an entry of several lines in a private history", function()
    local state = support.folder()
    play({ ">for i = 1, 1 do" .. ENTER, "<... ", ">print(6 * 7) end" .. ENTER, "<42" }, state)
    play({ ">" .. UP .. ENTER, "<42" }, state)
    assert.equal("for i = 1, 1 do\n\tprint(6 * 7) end\n", support.read(state .. "/lupe/history"))
    assert.equal("rw-------", lfs.attributes(state .. "/lupe/history", "permissions"))
  end)

  it(
    "takes a paste of several lines",
    function() play { ">\\033[200~a = 6\\012\\011a * 7\\033[201~" .. ENTER, "<42" } end
  )

  it(
    "drops unfinished input at Ctrl-C",
    function() play { ">if true then" .. ENTER, "<... ", ">junk" .. CTRL_C, READY, ">6 * 7" .. ENTER, "<42" } end
  )

  -- Ctrl-C follows the word "begun".
  local function interrupt(code, arguments)
    local steps = {
      ">x = 6 " .. code:gsub("BEGIN", "print('be' .. 'gun')") .. ENTER,
      "<begun",
      "~",
      ">" .. CTRL_C,
      "<interrupted",
      READY,
    }
    return play(
      table.move({ ">x * 7, jit.status() or 'off'" .. ENTER, "<42\\011off" }, 1, 2, #steps + 1, steps),
      nil,
      arguments
    )
  end

  it("stops a loop at Ctrl-C", function() interrupt "BEGIN while true do end" end)

  it("stops a loop around pcall at the second Ctrl-C, in each entry", function()
    for _, work in ipairs {
      "function() print('be' .. 'gun') while true do end end",
      "measure, { 'OS', run = { 'sh', '-c', 'echo be\"\"gun; exec sleep 60' } }",
    } do
      local entry, once = (">while true do pcall(%s) end"):format(work) .. ENTER, "<begun\n~\n>" .. CTRL_C
      play { entry, once, once, "<interrupted", READY, entry, once, once, "<interrupted" }
    end
  end)

  it("stops a compiled loop that is being measured", function()
    if jit.arch ~= "x64" then pending "this is for x86-64" end
    interrupt "measure { 'cpu_time', fn = function() BEGIN while true do end end }"
    interrupt "measure { 'cpu_time', fn = function() BEGIN local t = {} for i = 1, 1e15 do t[i % 9] = { math.sin(i) } end end }"
    interrupt(
      "measure { 'flops_dp', fn = function() BEGIN local s = 0 for i = 1, 1e15 do s = s + i end end }",
      { "--source", "exact" }
    )
  end)

  it("stops a measured command and its children, even if they ignore Ctrl-C", function()
    local file = support.folder() .. "/pid"
    interrupt(
      ("measure { 'OS', run = { 'sh', '-c', 'trap \"\" INT; sleep 60 & echo $! >%s; echo be\"\"gun; wait' } }"):format(
        file
      )
    )
    assert.is_nil(lfs.attributes("/proc/" .. support.read(file):match "%d+"))
  end)

  it(
    "has the JIT on while it counts",
    function()
      play {
        ">r = measure { 'cpu_time', fn = function() on = jit.status() end } print(on, (jit.status()))"
          .. ENTER,
        "<true\\011false",
      }
    end
  )

  it("gives Ctrl-C to a wrapped command, and still reports", function()
    local command = 'trap "echo caught; exit 7" INT; echo begun; while :; do sleep 0.01; done'
    local run = support.lupe(
      { "perfctr", "-g", "OS", "sh", "-c", command },
      { through = { support.program "typist" }, stdin = "<begun\n>" .. CTRL_C .. "\n" }
    )
    assert.equal(7, run.status)
    assert.matches("caught.*page_faults", run.out)
  end)
end)
