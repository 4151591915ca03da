-- Damaged input for each parser. `make test-system` runs all that is tagged #fuzz with more rounds.
local support = require "support"

local X86_ONLY = { elf = true, ledger = true, notes = true, model = true }

describe("#fuzz", function()
  for target, rounds in pairs {
    cpus = 5000,
    events = 300,
    likwid_groups = 400,
    ptt = 600,
    elf = 5000,
    hosts = 400,
    slurm_lists = 30,
    ledger = 30,
    model = 15,
    notes = 60,
    markers = 100,
    pin_log = 20,
  } do
    it(target .. " gives a result or a clear error", function()
      if X86_ONLY[target] and jit.arch ~= "x64" then pending "the translator needs x86-64" end
      local argv = target == "elf" and { "build/tests/abuse/elf" }
        or { support.lupe_path, "tests/abuse/fuzz.lua", target }
      table.insert(argv, support.rounds(rounds))
      local run = support.run(argv, { env = { TMPDIR = support.folder() }, timeout = support.rounds(120) })
      assert.equal(0, run.status, run.err:sub(-3000))
      assert.matches("^[1-9]%d* taken", run.out:match "[^\n]*\n$")
    end)
  end
end)
