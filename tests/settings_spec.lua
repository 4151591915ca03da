-- Holding and restoring, which setfrequencies and features share.
local support = require "support"
local sysfs = require "support.sysfs"

local MAX, JOURNAL = sysfs.policy(0) .. "scaling_max_freq", "/run/lupe/settings.json"

describe("a held setting", function()
  local tree, before

  before_each(function()
    tree = sysfs.machine():cpufreq "intel_pstate"
    before = tree:snapshot()
  end)

  local function is_as_before()
    assert.same(before, tree:snapshot())
    assert.equal("", tree:get(JOURNAL))
  end

  local function hold(script)
    return tree:lupe { "setfrequencies", "-f", "2", "--", "sh", "-c", script, support.lupe_path }
  end

  it("passes on the command's status and streams", function()
    assert.same({ status = 7, out = "out\n", err = "err\n" }, hold "echo out; echo err >&2; exit 7")
    is_as_before()
  end)

  it(
    "is on record before the command starts",
    function() support.contains(hold("cat $LUPE_SYSROOT" .. JOURNAL).out, '"value": "3000000"') end
  )

  for signal, status in pairs { INT = 130, TERM = 143, HUP = 129, USR1 = 138 } do
    it("comes back when the wrapper gets SIG" .. signal, function()
      assert.equal(status, hold(("(sleep 0.05; kill -%s $PPID) & exec sleep 20"):format(signal)).status)
      is_as_before()
    end)
  end

  local endings = {
    ["an error"] = { "error 'x'", 1 },
    ["os.exit"] = { "os.exit(3)", 3 },
    ["Ctrl-C in a compiled loop"] = { "signal 'INT' while true do end", 130 },
    ["SIGTERM in a compiled loop"] = { "signal 'TERM' while true do end", 143 },
    ["a broken pipe"] = { "lupe.core.process.raise(13)", 141 },
    ["SIGTERM during a command"] = {
      "lupe.measure { 'OS', run = { 'sh', '-c', 'kill $PPID; exec sleep 20' } }",
      143,
    },
  }
  for name, ending in pairs(endings) do
    it("comes back from a function after " .. name, function()
      local code = [[
        local function signal(name) io.popen(("sleep 0.05; kill -%%s %%d"):format(name, lupe.core.system.identity().pid)) end
        lupe.frequency.with({ max = 2.5 }, function()
          lupe.frequency.with({ frequency = 2, turbo = false }, function()
            print(lupe.frequency.read().policies[1].max) io.stdout:flush() %s
          end)
        end)]]
      local run = tree:lupe { "-e", code:format(ending[1]) }
      assert.same({ ending[2], "2\n" }, { run.status, run.out })
      is_as_before()
    end)
  end

  it("comes back when Ctrl-C returns to the prompt", function()
    local steps = {
      "<lupe> ",
      ">frequency.with({ max = 2 }, function() print('be' .. 'gun') while true do end end)\\015",
      "<begun\n~\n>\\003\n<interrupted\n<lupe> ",
      ">frequency.read().policies[1].max * 111\\015",
      "<333\n<lupe> \n>\\004\n",
    }
    local options = { through = { support.program "typist" }, stdin = table.concat(steps, "\n") }
    options.env = { TERM = "xterm", INPUTRC = "/dev/null" }
    local run = tree:lupe({}, options)
    assert.equal(0, run.status, run.out)
    is_as_before()
  end)

  it("gives what the function returns, and leaves no handler behind", function()
    local run = tree:lupe {
      "-e",
      [[
      print(lupe.frequency.with({ max = 2 }, function() return 1, nil, 3 end))
      print(lupe.files.read("/proc/self/status"):match "SigBlk:%s*(%x+)")
      lupe.frequency.set { max = 1.5 }
      lupe.core.process.raise(15)]],
    }
    assert.same({ 143, "1\tnil\t3\n0000000000000000\n", "1500000" }, { run.status, run.out, tree:get(MAX) })
  end)

  it("comes back by --restore after SIGKILL, also past later changes", function()
    assert.equal(137, hold("kill -KILL $PPID; exec sleep 20").status)
    assert.equal("2000000", tree:get(MAX))
    support.contains(select(2, tree:ok "setfrequencies -f 1.5").err, "a killed process left settings changed")
    assert.equal(16, #tree:json("setfrequencies --restore --json").restored)
    is_as_before()
  end)

  it("comes back even if the command removes or damages the record", function()
    assert.equal(0, hold("rm -r $LUPE_SYSROOT/run/lupe").status)
    is_as_before()
    support.contains(hold("echo > $LUPE_SYSROOT" .. JOURNAL).err, "cannot read the record")
    assert.same(before, tree:snapshot())
  end)

  it("may be held again inside its command, but not restored there", function()
    local run = hold(
      (
        '"$0" setfrequencies -f 1.5 cat $LUPE_SYSROOT%s; '
        .. '"$0" setfrequencies -f 1.2 >/dev/null; "$0" setfrequencies --restore'
      ):format(MAX)
    )
    assert.equal("1500000\n", run.out)
    support.contains(run.err, "is holding")
    is_as_before()
  end)

  it("cannot be taken by an unrelated process", function()
    local script = [[
      mkfifo held done
      "$0" setfrequencies -f 2 -- sh -c 'echo > held; cat done' &
      cat held
      "$0" setfrequencies -f 1.5 true; echo $?
      "$0" setfrequencies --epp power true; echo $?
      echo > done; wait]]
    local run =
      support.run({ "sh", "-c", script, support.lupe_path }, tree:options { cwd = support.folder() })
    assert.equal("\n125\n0\n\n", run.out)
    assert.matches("process %d+ is holding", run.err)
    is_as_before()
  end)

  it("goes back to its first value, whichever tool changed it first", function()
    tree:ok "features -d TURBO"
    tree:ok "setfrequencies -t 1"
    tree:ok "setfrequencies -t 0"
    tree:ok "setfrequencies --restore"
    tree:ok "features --restore"
    is_as_before()
  end)

  it("has a record that does not grow with each change, and is void after a boot", function()
    tree:ok "setfrequencies -f 2"
    local record = tree:get(JOURNAL)
    tree:ok "setfrequencies -f 1.5"
    assert.equal(record, tree:get(JOURNAL))
    tree:put("/proc/sys/kernel/random/", { boot_id = "second" }):ok "setfrequencies --restore"
    assert.equal("1500000", tree:get(MAX))
  end)

  it("is left alone if the record is damaged or names other files", function()
    tree:put("", { [JOURNAL] = '{ "boot": "first", "entries": [' })
    tree:refuses("setfrequencies -f 2", "settings.json: line")
    tree:put("", {
      [JOURNAL] = '{ "boot": "first", "entries": [{ "tool": "features", "path": "/proc/cpuinfo", "value": "1" }] }',
    })
    tree:refuses("features --restore", "entry 1 is not a setting")
  end)

  it("is shown to an ordinary user, who changes it only with the right to", function()
    local function chmod(...) assert.equal(0, support.run({ "chmod", ... }).status) end
    chmod("-R", "a-w", tree.root)
    finally(function() chmod("-R", "u+w", tree.root) end)
    local options = { env = { XDG_STATE_HOME = support.folder() } }
    support.contains(tree:as_user("setfrequencies -p").out, "intel_pstate")
    local run = tree:as_user("setfrequencies -c 0 -y 2", options)
    assert.equal(125, run.status)
    support.contains(run.err, "scaling_max_freq: Permission denied")
    chmod("a+w", tree.root .. MAX)
    assert.equal(0, tree:as_user("setfrequencies -c 0 -y 2", options).status)
    assert.equal("2000000", tree:get(MAX))
    assert.equal("Restored 1 setting.\n", tree:as_user("setfrequencies --restore", options).out)
    is_as_before()
    chmod("u+w", tree.root)
    tree:put("", { [JOURNAL] = "{}" })
    chmod("a-w", tree.root .. "/run/lupe")
    support.contains(tree:as_user("setfrequencies --restore", options).err, "Only root can restore them")
  end)
end)

describe("lupe doctor", function()
  it("tells what can be set, what moves the clock, and what was left changed", function()
    local tree = sysfs.machine():cpufreq "intel_pstate"
    local function findings()
      local by_subject = {}
      for _, finding in
        ipairs(
          require("lupe.json").decode(
            (tree:ok { "-e", "print(lupe.doctor.json(lupe.doctor { 'settings', 'energy' }))" })
          ).findings
        )
      do
        by_subject[finding.area .. " " .. finding.subject] = finding
      end
      return by_subject
    end
    local found = findings()
    assert.same(
      { true, false, false },
      { found["set Core clock"].ok, found["noise Core clock"].ok, found["measure Energy"].ok }
    )
    support.contains(found["set Prefetchers"].remedy, "modprobe msr")
    assert.is_nil(found["noise Changed settings"])
    tree:put("/sys/class/powercap/intel-rapl:0/", { name = "package-0", energy_uj = 1 })
    tree:ok "setfrequencies -g performance -t 0"
    found = findings()
    assert.same({ true, "PKG (powercap)" }, { found["noise Core clock"].ok, found["measure Energy"].detail })
    support.contains(found["noise Changed settings"].remedy, "lupe setfrequencies --restore")
  end)
end)
