-- Builds Lupe for AArch64, and runs a script of tests/system/aarch64 on Debian's kernel under QEMU.
local support = require "support"

local aarch64 = {}

-- Why that cannot be done here, if so.
function aarch64.obstacle()
  for _, program in ipairs { "apt-get", "aarch64-linux-gnu-gcc", "qemu-system-aarch64", "cpio" } do
    if support.run({ "sh", "-c", 'command -v "$0"', program }).status ~= 0 then
      return program .. " is missing"
    end
  end
end

-- `options` are further words for QEMU. Returns the cases by name, and the compiler's warnings.
function aarch64.run(script, options)
  local built = support.run({ "make", "-s", "-j2", "aarch64-guest" }, { timeout = 1200 })
  assert(built.status == 0, built.err)
  local machine = "qemu-system-aarch64 -M virt -cpu neoverse-n1 -smp 2 -m 1024 -nic none -display none"
    .. " -serial stdio -no-reboot -kernel build/aarch64/debian/kernel -initrd build/aarch64/initrd "
  local argv, cases = {}, {}
  for word in (machine .. (options or "")):gmatch "%S+" do
    argv[#argv + 1] = word
  end
  table.move({ "-append", "console=ttyAMA0 quiet panic=-1 -- /" .. script }, 1, 2, #argv + 1, argv)
  local run = support.run(argv, { timeout = 1200 })
  assert(run.out:find "\nFINISHED", run.out .. run.err)
  for record in run.out:gmatch "CASE ([^\r\n]*)" do
    local case = require("cjson").decode(record)
    cases[case.name] = case
  end
  return cases, built.err:match "[^\n]*warning:.*"
end

return aarch64
