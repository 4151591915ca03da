local cjson = require "cjson"
local lfs = require "lfs"
local lupe = require "lupe"
local support = require "support"

local a, b = support.two_cpus()

describe("lupe perfctr", function()
  it("prints a column for each CPU in list order, with statistics", function()
    if not b then pending "there is only one CPU" end
    local text = support.lupe({ "perfctr", "-C", b .. "," .. a, "-g", "CLOCK", "true" }).out
    assert.matches(("Source +Total +CPU %d +CPU %d +Min +Max +Mean\n"):format(b, a), text)
  end)

  it("writes format 1", function()
    local run =
      support.lupe { "perfctr", "--json", "-g", "OS", "-g", "Clock", "-g", "os", "sh", "-c", "exit 4" }
    local result = cjson.decode(run.out)
    assert.same(
      { 4, 1, 4, { "sh", "-c", "exit 4" } },
      { run.status, result.format, result.exit, result.command }
    )
    assert.equal(lupe.core.version, result.machine.lupe)
    assert.same(
      { "OS", "CLOCK", nil },
      { result.results[1].group, result.results[2].group, result.results[3] }
    )
    local entry = result.results[1]
    assert.same(
      { cjson.null, cjson.null, "native", 1 },
      { entry.region, entry.parent, entry.time_source, entry.total.calls }
    )
    assert.matches('"page_faults": %d+,', run.out)
  end)

  it("writes CSV with one value a line", function()
    local text = support.lupe({ "perfctr", "-O", "-C", a, "-g", "page_faults", "true" }).out
    local expected = "^group,region,column,name,value,source,note\nCustom,,Total,time,[%%d.e-]+,,\n"
      .. "Custom,,Total,page_faults,%%d+,kernel,\nCustom,,CPU %d,time,"
    assert.matches(expected:format(a), text)
  end)

  it("chooses the format by the suffix, and replaces a file but not its link or mode", function()
    local folder = support.folder()
    support.write(folder .. "/old", "old")
    support.run { "chmod", "600", folder .. "/old" }
    lfs.link("old", folder .. "/r.CSV", true)
    assert.equal("", support.lupe({ "perfctr", "-g", "OS", "-o", folder .. "/r.CSV", "true" }).out)
    assert.matches("^group,", support.read(folder .. "/old"))
    assert.equal("rw-------", lfs.attributes(folder .. "/old", "permissions"))
    assert.same({ "old", "r.CSV" }, lupe.files.list(folder))
  end)

  it("prints the report if its file has become unwritable", function()
    local folder = support.folder()
    local run = support.lupe { "perfctr", "-g", "OS", "-o", folder .. "/r.txt", "rmdir", folder }
    assert.equal(125, run.status)
    support.contains(run.out, "page_faults")
  end)

  it("fails when standard output is full", function()
    local run = support.lupe(
      { "perfctr", "-g", "OS", "true" },
      { through = { "sh", "-c", '"$@" >/dev/full', "sh" } }
    )
    assert.equal(125, run.status)
    support.contains(run.err, "No space left")
  end)

  it(
    "takes one dash or two, and a value after =",
    function()
      assert.matches(
        "^group,",
        support.lupe({ "perfctr", "-group", "OS", "--O", "-f", "--source=kernel", "--", "true" }).out
      )
    end
  )

  it("lists and explains groups", function()
    assert.equal(125, support.lupe({ "perfctr", "-a", "--source", "none" }).status)
    assert.matches("\nOS +kernel +CPU time", support.lupe({ "perfctr", "-a" }).out)
    assert.matches(
      "\nDP %[MFLOP/s%] +c%.flops_dp / c%.time / 1e6\n",
      support.lupe({ "perfctr", "-H", "-g", "FLOPS_DP" }).out
    )
  end)

  for message, arguments in pairs {
    ["unknown group 'FLOP_DP'\n  Did you mean FLOPS_DP?"] = { "-g", "FLOP_DP" },
    ["unknown quantity 'page_fault'\n  Did you mean page_faults?"] = { "-g", "cpu_time,page_fault" },
    ["cannot read the group ./G.lua: No such file"] = { "-g", "./G.lua" },
    ["no group is given"] = {},
    ["bad CPU list '0,x'"] = { "-g", "OS", "-C", "0,x" },
    ["CPU 8000 is not among"] = { "-g", "OS", "-C", "8000" },
    ["twice"] = { "-g", "OS", "-C", a .. "," .. a },
    ["not a hexadecimal number"] = { "-g", "OS", "-C", a, "-s", "xyz" },
    ["cannot write absent/r.json: No such file"] = { "-g", "OS", "-o", "absent/r.json" },
    ["it is a folder"] = { "-g", "OS", "-o", "." },
    ["cannot tell a format from the name r.xml"] = { "-g", "OS", "-o", "r.xml" },
    ["another format"] = { "-g", "OS", "--json", "-o", "r.csv" },
    ["exclude each other"] = { "-g", "OS", "--json", "-O" },
    ["Did you mean --native-time?"] = { "-g", "OS", "--nativetime" },
    ["Write -C 0."] = { "-g", "OS", "-C0" },
    ["-C is given twice"] = { "-g", "OS", "-C", "0", "-C", "1" },
    ["Did you mean kernel?"] = { "-g", "OS", "-o", "r.json", "--source", "kernal" },
    ["the probe source gives none of these counts"] = { "-g", "OS", "--source", "probe" },
  } do
    it("refuses before anything starts: " .. message:match "[^\n]*", function()
      local folder, words = support.folder(), { "perfctr", unpack(arguments) }
      local run = support.lupe(table.move({ "touch", "ran" }, 1, 2, #words + 1, words), { cwd = folder })
      support.contains(run.err, message)
      assert.matches("^lupe perfctr: [^\n]*\n[^\n]*\n?$", run.err)
      assert.same({ 125, "", {} }, { run.status, run.out, lupe.files.list(folder) })
    end)
  end

  it("explains a command that was meant for a shell, or for perfctr", function()
    for word, hint in pairs {
      ["A=1"] = "env NAME=VALUE",
      ["A=/b"] = "env NAME=VALUE",
      ["./a.out 100"] = "no shell splits them",
    } do
      support.contains(support.lupe({ "perfctr", "-g", "OS", word }).err, hint)
    end
    support.contains(support.lupe({ "/bin/true" }).err, "`lupe perfctr -g GROUP /bin/true` measures it")
  end)

  it("needs a command, and each option its value", function()
    support.contains(support.lupe({ "perfctr", "-g", "OS" }).err, "no command is given")
    support.contains(support.lupe({ "perfctr", "-g" }).err, "-g needs a value")
  end)
end)

describe("the launcher", function()
  it("runs code and scripts with their arguments", function()
    assert.equal("a\t-b\n", support.lupe({ "-e", "print(...)", "a", "-b" }).out)
    local script = support.write(
      support.folder() .. "/s.lua",
      "#!/usr/bin/env lupe\nprint(arg[0], arg[1], lupe == require 'lupe')"
    )
    assert.equal(script .. "\t-h\ttrue\n", support.lupe({ script, "-h" }).out)
  end)

  it(
    "reports a script's error with its line and no traceback",
    function()
      assert.same(
        { status = 1, out = "", err = "lupe: (command line):2: boom\n" },
        support.lupe { "-e", "\nerror 'boom'" }
      )
    end
  )

  it("has help for itself and for every tool, with examples", function()
    assert.matches("\n  perfctr +Count", support.lupe({ "--help" }).out)
    for _, name in ipairs((lupe.paths.list "apps")) do
      assert.matches("^Usage: lupe " .. name .. ".*\nExamples:\n", support.lupe({ name, "-h" }).out)
    end
    support.contains(support.lupe({ "prefctr" }).err, "Did you mean perfctr?")
  end)

  it("gives the usage of each tool that lacks its operands", function()
    for name in ("compare diagnose edit mpirun pin profile report tree"):gmatch "%S+" do
      assert.matches(("^lupe %s: [^\n]*\n  Usage: lupe %s "):format(name, name), support.lupe({ name }).err)
    end
  end)

  it("works from an installed tree that has been moved, and honours an edited module #unsanitized", function()
    local folder = support.folder()
    assert.equal(
      0,
      support.run({ "make", "-s", "-o", "all", "install", "PREFIX=" .. folder .. "/first" }).status
    )
    local moved = { tree = folder .. "/new place" }
    assert(os.rename(folder .. "/first", moved.tree))
    local run = support.lupe({ "perfctr", "-g", "OS", "-C", "N", "true" }, moved)
    assert.same({ 0, "" }, { run.status, run.err })
    support.write(moved.tree .. "/share/lua/5.1/lupe/chunks.lua", "print 'edited' return {}")
    assert.equal("edited\n", support.lupe({ "-e", "" }, moved).out)
  end)

  it("serves stock luajit #unsanitized", function()
    local env = {
      LUA_PATH = "build/share/lua/5.1/?.lua;build/share/lua/5.1/?/init.lua;;",
      LUA_CPATH = "build/lib/lua/5.1/?.so;;",
    }
    local code = "local lupe = require 'lupe' "
      .. "print(lupe.measure { 'OS', cpus = 'N:0', run = { 'true' } }.counts.page_faults > 0, lupe.absent)"
    assert.equal("true\tnil\n", support.run({ "luajit", "-e", code }, { env = env }).out)
  end)
end)
