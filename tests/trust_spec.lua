-- As root, Lupe uses nothing that it found by itself and that another user can write.
local support = require "support"
local contains = support.contains

local is_root = support.run({ "id", "-u" }).out == "0\n"
local PLANTED = 'io.stdout:write("planted", " code ran\\n") '
local GROUP = 'return { summary = "Planted", counts = { "page_faults" }, metrics = {} }'
local SOURCE = 'return { summary = "s", cost = 99, offers = function() return false end }'

local function as_root(name, test)
  it(name, function()
    if not is_root then pending "the tests do not run as root" end
    test()
  end)
end

local function shell(line, ...) assert.equal(0, support.run({ "sh", "-ec", line, "sh", ... }).status) end

describe("as root", function()
  for kind, case in pairs {
    ["apps/mine"] = { "return { main = function() end }", { "mine" } },
    ["apps/listed"] = { "return { main = function() end }", { "--help" } },
    ["groups/OS"] = { GROUP, { "perfctr", "-g", "OS", "true" } },
    ["groups/cpus/mine"] = {
      "return { cpus = {} } -- GenuineIntel-6-",
      { "-e", "lupe.family_files.match 'GenuineIntel-6-55-4'" },
    },
    ["kernels/mine"] = { "return {}", { "bench", "-a" } },
    ["rules/mine"] = { "return {}", { "diagnose", "true" } },
    ["sources/mine"] = { SOURCE, { "perfctr", "-g", "OS", "true" } },
    ["checks/mine"] = { "return function() return {} end", { "doctor", "mine" } },
  } do
    as_root(kind .. " is loaded only while it is root's alone", function()
      for _, variable in ipairs { "LUPE_PATH", "XDG_CONFIG_HOME" } do
        local folder = support.folder()
        local file = support.write(("%s/lupe/%s.lua"):format(folder, kind), PLANTED .. case[1])
        local env = { [variable] = variable == "LUPE_PATH" and folder .. "/lupe" or folder }
        contains(support.lupe(case[2], { env = env }).out, "planted code ran")
        shell('chown 65534 "$1"', file)
        local run = support.lupe(case[2], { env = env })
        assert.is_nil(run.out:find "planted code ran")
        contains(run.err, ("as root, Lupe does not use %s: another user can write it"):format(file))
      end
    end)
  end

  as_root("every folder and link on the way counts", function()
    for change, spot in pairs {
      ["chmod o+w real/apps/mine.lua"] = "/real/apps/mine.lua",
      ["chmod g+w real/apps"] = "/real/apps",
      ["chmod 777 real"] = "/real",
      ["chown 65534 real && chmod 1755 real"] = "/real",
      ["chown -h 65534 links/to"] = "/links/to",
      ["chown 65534 links"] = "/links",
      ["mkdir -m 777 open && mv real/apps/mine.lua open && ln -s $PWD/open/mine.lua real/apps"] = "/open",
      ["chmod 1777 real real/apps"] = false,
    } do
      local folder = support.folder()
      support.write(folder .. "/real/apps/mine.lua", PLANTED .. "return { main = function() end }")
      shell('cd "$1" && mkdir links && ln -s ./../real links/to && ' .. change, folder)
      local run = support.lupe({ "mine" }, { env = { LUPE_PATH = "links/to" }, cwd = folder })
      assert.equal(spot and "" or "planted code ran\n", run.out, change)
      if spot then contains(run.err, "another user can write " .. folder .. spot .. "\n") end
    end
  end)

  as_root("a module is refused, in the current folder and along LUA_PATH", function()
    local folder = support.folder()
    shell('chown 65534 "$1"', support.write(folder .. "/cjson.lua", PLANTED))
    shell('chown 65534 "$1"', support.write(folder .. "/helper.lua", PLANTED))
    for _, run in ipairs {
      support.lupe({ "-e", "require 'helper'" }, { cwd = folder }),
      support.lupe({ "-e", "require 'cjson'" }, { env = { LUA_PATH = folder .. "/?.lua;;" } }),
    } do
      assert.same({ 1, "" }, { run.status, run.out })
      contains(run.err, "another user can write")
    end
  end)

  as_root("a file on the command line is used, whoever can write it", function()
    local folder = support.folder()
    local script, group =
      support.write(folder .. "/s.lua", PLANTED), support.write(folder .. "/G.lua", PLANTED .. GROUP)
    shell('chown -R 65534 "$1"', folder)
    for _, run in ipairs { support.lupe { script }, support.lupe { "perfctr", "-g", group, "true" } } do
      contains(run.out, "planted code ran")
      assert.equal("", run.err)
    end
  end)

  as_root("another user's LIKWID groups are passed over", function()
    local home = support.folder()
    local code =
      'lupe.families.likwid_name = function() return "cpu" end print((next(lupe.likwid_groups.list())))'
    support.write(home .. "/.likwid/groups/cpu/MINE.txt", "")
    assert.equal("MINE\n", (support.lua(code, { env = { HOME = home } })))
    shell('chown 65534 "$1"', home)
    assert.equal("nil\n", (support.lua(code, { env = { HOME = home } })))
  end)

  as_root("another user's .ptt kernels and cached code are passed over", function()
    local home = support.folder()
    support.write(home .. "/.likwid/bench/x86-64/planted.ptt", "")
    local options = { env = { HOME = home, XDG_CACHE_HOME = home } }
    contains(support.lupe({ "bench", "-a" }, options).out, "planted")
    support.lua('lupe.store.put("code", "key", "value")', options)
    assert.equal("value\n", (support.lua('print(lupe.store.get("code", "key"))', options)))
    shell('chown 65534 "$1"', home)
    assert.is_nil(support.lupe({ "bench", "-a" }, options).out:find "planted")
    assert.equal("nil\n", (support.lua('print(lupe.store.get("code", "key"))', options)))
  end)

  as_root("another user's saved topology is neither read nor replaced", function()
    local env = { XDG_STATE_HOME = support.folder() }
    local file = support.lupe({ "gentopocfg" }, { env = env }).out:match "in (.*)\n"
    support.write(file, (support.read(file):gsub('cache_linesize="%d+"', 'cache_linesize="4"')))
    local code = "print(lupe.topology().caches[1].line_size)"
    assert.equal("4\n", (support.lua(code, { env = env })))
    shell('chown 65534 "$1"', file)
    assert.not_equal("4\n", (support.lua(code, { env = env })))
    contains(support.lupe({ "gentopocfg" }, { env = env }).err, "another user can write it")
  end)

  as_root("the prompt takes no history or keys from another user's home, and writes nothing there", function()
    local home, victim = support.folder(), support.write(support.folder() .. "/victim", "kept\n")
    support.write(home .. "/.inputrc", '"Q": "6*7"\n')
    local function typed()
      local run = support.lupe({}, {
        env = { HOME = home, XDG_STATE_HOME = home, INPUTRC = "", TERM = "dumb" },
        through = { support.program "typist" },
        stdin = "<lupe> \n>print('is ' .. tostring(Q))\\015\n<lupe> \n>\\004\n",
      })
      return run.out
    end
    contains(typed(), "is 42")
    shell('ln -sf "$2" "$1/lupe/history" && chown -hR 65534 "$1"', home, victim)
    local shown = typed()
    contains(shown, "is nil")
    contains(shown, "the history is not kept: as root")
    assert.equal("kept\n", support.read(victim))
  end)

  as_root("another user's record of settings is not acted on", function()
    local root = support.folder()
    shell('chown 65534 "$1"', support.write(root .. "/run/lupe/settings.json", '{"entries":[]}'))
    local run = support.lupe(
      { "-e", 'require("lupe.settings.journal").read()' },
      { env = { LUPE_SYSROOT = root } }
    )
    contains(run.err, "settings.json: another user can write it")
  end)

  as_root("lupe edit makes no copy in another user's folder", function()
    local config = support.folder()
    shell('chown 65534 "$1"', config)
    contains(support.lupe({ "edit", "-p", "OS" }, { env = { XDG_CONFIG_HOME = config } }).err, "sudo -H")
    assert.equal("", support.run({ "ls", "-A", config }).out)
  end)
end)

describe("an ordinary user", function()
  it("may load what others can write, also when called root in a namespace", function()
    local folder, through, tree = support.folder(), support.ordinary_user()
    shell(
      'chmod 666 "$1"',
      support.write(folder .. "/apps/mine.lua", PLANTED .. "return { main = function() end }")
    )
    local options = { env = { LUPE_PATH = folder }, through = through, tree = tree, cwd = folder }
    contains(support.lupe({ "mine" }, options).out, "planted code ran")
    table.move({ "unshare", "-r" }, 1, 2, #through + 1, through)
    local run = support.lupe({ "mine" }, options)
    if run.err:find "^unshare" then pending "user namespaces are not allowed" end
    contains(run.out, "planted code ran")
  end)
end)
