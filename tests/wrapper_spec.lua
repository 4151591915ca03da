local lfs = require "lfs"
local support = require "support"

local a, b = support.two_cpus()

-- Sources that attach hold the child before its exec, and the others start it at once.
for way, flags in pairs {
  ["a command that starts at once"] = { "perfctr", "-o", "/dev/null", "-g", "user_time" },
  ["a command that is held first"] = {
    "perfctr",
    "-o",
    "/dev/null",
    "-g",
    "OS",
    "-C",
    a .. (b and "," .. b or ""),
  },
} do
  local function wrap(command, options)
    return support.lupe(table.move(command, 1, #command, #flags + 1, { unpack(flags) }), options)
  end

  -- Runs a script in which "$@" is Lupe with its flags.
  local function script(text)
    return wrap({}, { through = { "bash", "-c", text, "bash" }, cwd = support.folder() })
  end
  local await_ready = "until [ -e ready ]; do sleep 0.01; done"

  describe(way, function()
    it("gets its arguments and streams unchanged", function()
      local run = wrap(
        { "sh", "-c", 'cat; printf "[%s]" "$@"; echo e >&2', "sh", "-g", "", "a b", "--", "-h" },
        { stdin = "in" }
      )
      assert.same({ status = 0, out = "in[-g][][a b][--][-h]", err = "e\n" }, run)
    end)

    it("passes on its exit status, or 128 plus its signal", function()
      assert.equal(3, wrap({ "sh", "-c", "exit 3" }).status)
      assert.equal(128 + 11, wrap({ "sh", "-c", "kill -SEGV $$" }).status)
      assert.equal(128 + 9, wrap({ "sh", "-c", "kill -KILL $$" }).status)
    end)

    it("does not crash in silence", function()
      assert.matches("^lupe: sh was ended by signal 11 %(.+%)\n$", wrap({ "sh", "-c", "kill -SEGV $$" }).err)
      assert.equal("", wrap({ "sh", "-c", "exit 139" }).err)
    end)

    it("inherits ignored and blocked signals, descriptors and limits", function()
      local inherited = support.program "inherited"
      local direct = support.run { inherited, inherited }
      support.contains(direct.out, "ignored 17\nblocked 17")
      assert.same(direct, wrap({ inherited }, { through = { inherited } }))
    end)

    it("gets the signals that Lupe is sent", function()
      local run = script(([[
        set -m; "$@" %s ready >out & set +m; %s; n=0
        for signal in HUP INT USR1 RTMIN+1 TERM; do
          kill -$signal $!; n=$((n + 1)); until [ $(wc -l <out) = $n ]; do sleep 0.01; done
        done
        wait $!; echo $?; cat out]]):format(support.program "signal_echo", await_ready))
      assert.equal("42\nsignal 1\nsignal 2\nsignal 10\nsignal 35\nsignal 15\n", run.out)
    end)

    it("gets a signal once, whether the process group is sent it or all that bear Lupe's name", function()
      local run = script(([[
        set -m; "$@" %s ready >out & set +m; %s; n=0
        for to in -$! $! -$! "$(pgrep -g $! -f 'lupe perfct[r]')"; do
          kill -RTMIN -- $to; kill -RTMIN+1 $!; n=$((n + 1))
          until [ $(grep -c 35 out) = $n ]; do sleep 0.01; done
        done
        kill $!; wait $!; cat out]]):format(support.program "signal_echo", await_ready))
      assert.equal(("signal 34\nsignal 35\n"):rep(4) .. "signal 15\n", run.out)
    end)

    it("is not started on a CPU that only another machine has", function()
      local run = support.lupe(
        { "perfctr", "-g", flags[5], "-C", flags[7] and "4094-4095" or "4095", "true" },
        { env = { HWLOC_SYNTHETIC = "pack:32 core:128 pu:1" } }
      )
      assert.equal(125, run.status)
      support.contains(run.err, "cannot run on CPU 409")
    end)

    it("dies with Lupe", function()
      local run = script(
        ([[
        "$@" sh -c 'echo $$ >pid; touch ready; exec sleep 30' & %s; kill -KILL $!
        while grep -qs '^State:.[RS]' /proc/$(cat pid)/status; do sleep 0.01; done; echo gone]]):format(
          await_ready
        )
      )
      assert.equal("gone\n", run.out)
    end)

    it("is not found with status 127, and cannot be run with 126", function()
      local folder = support.folder()
      support.write(folder .. "/plain", "#!/bin/sh\n")
      support.write(folder .. "/orphan", "#!/no/such/interpreter\n")
      support.write(folder .. "/bare", "echo $0 $1\n")
      support.run { "chmod", "+x", folder .. "/orphan", folder .. "/bare" }
      for word, status in pairs {
        ["no-such-command"] = 127,
        ["./absent"] = 127,
        ["./orphan"] = 127,
        ["./plain"] = 126,
        ["/tmp"] = 126,
      } do
        local run = wrap({ word }, { cwd = folder })
        assert.equal(status, run.status)
        support.contains(run.err, word)
      end
      assert.equal("./bare x\n", wrap({ "./bare", "x" }, { cwd = folder }).out)
    end)
  end)
end

describe("descendants", function()
  it("count although their parent has gone", function()
    local orphan = [[pid=$("$0" 3000 0 0 & echo $!)
      while grep -qs '^State:.[RSD]' /proc/$pid/status; do sleep 0.01; done]]
    local result = support.perfctr { "-g", "page_faults", "sh", "-c", orphan, support.program "os_load" }
    assert.is_true(result.results[1].total.counts.page_faults > 12000)
  end)

  it("are not waited for, and make the counts incomplete", function()
    local pid_file = support.folder() .. "/pid"
    local result, run =
      support.perfctr { "-g", "OS", "sh", "-c", 'sleep 20 >/dev/null 2>&1 & echo $! >"$0"', pid_file }
    assert.equal(0, support.run({ "sh", "-c", 'kill $(cat "$0")', pid_file }).status)
    assert.truthy(result.results[1].total.quality.cpu_time.incomplete)
    support.contains(run.err, "left processes running")
  end)

  it("do not include a script's other children", function()
    local code = [[
      local other = io.popen "echo mine"
      local r = lupe.measure { "OS", run = { "sleep", 0.05 } }
      print(other:read "*l", other:close(), next(r.quality))]]
    assert.equal("mine\ttrue\tnil\n", (support.lua(code)))
  end)

  -- The command interrupts Lupe, which passes the signal back.
  local INTERRUPTED = [[lupe.measure, { "OS", run = { "sh", "-c", "kill -INT $PPID; exec sleep 60" } }]]

  it(
    "let a script catch the first interruption, and not the second",
    function()
      assert.same(
        { status = 130, out = "false\tinterrupted\n", err = "lupe: interrupted\n" },
        support.lupe { "-e", ("for _ = 1, 3 do print(pcall(%s)) end"):format(INTERRUPTED) }
      )
    end
  )

  it("end a prompt on a pipe that is interrupted", function()
    local run = support.lupe({}, { stdin = ("1\n%s\n2\n"):format((INTERRUPTED:gsub(",", "", 1))) })
    assert.same({ 1, "1\n" }, { run.status, run.out })
  end)

  it("end with a script that is interrupted, even if they ignore it", function()
    local folder = support.folder()
    local code =
      [[lupe.measure { "OS", run = { "sh", "-c", "trap '' INT; sleep 30 & echo $! >pid; touch ready; wait" } } print "on"]]
    local shell = 'set -m; "$@" & set +m; until [ -e ready ]; do sleep 0.01; done; kill -INT $!; wait $!'
    local run = support.lupe({ "-e", code }, { through = { "bash", "-c", shell, "bash" }, cwd = folder })
    assert.same({ status = 130, out = "", err = "lupe: interrupted\n" }, run)
    assert.is_nil(lfs.attributes("/proc/" .. support.read(folder .. "/pid"):match "%d+"))
  end)
end)
