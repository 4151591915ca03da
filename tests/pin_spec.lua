local support = require "support"

local a, b = support.two_cpus()

-- Where each thread was, with A and B for the two CPUs. The list is B,A, which no scheduler would choose.
local function places(command, env, flags)
  if not b then pending "there is only one CPU" end
  local arguments =
    { "perfctr", "-g", "user_time", "-o", "/dev/null", "-C", b .. "," .. a, unpack(flags or {}) }
  table.move(command, 1, #command, #arguments + 1, arguments)
  local run = support.lupe(arguments, { env = env })
  assert.equal(0, run.status, run.err)
  return run.out:gsub("%d+", { [tostring(a)] = "A", [tostring(b)] = "B" }):gsub(" $", ""), run.err
end

describe("pinning", function()
  local threads = support.program "where_threads"

  it(
    "gives the main thread the first CPU and each new thread the next",
    function() assert.equal("B A B A B A", (places { threads, "paacp" })) end
  )

  it(
    "leaves out the threads of a skip mask",
    function() assert.equal("B A+B A A+B B", (places({ threads, "pppp" }, nil, { "-s", "0x5" }))) end
  )

  it(
    "gives a forked child the whole list",
    function() assert.equal("B A+B A", (places { threads, "fp" })) end
  )

  it(
    "reaches a program behind a shell",
    function() assert.equal("B A B A", (places { "sh", "-c", '"$0" p; env "$0" p', threads })) end
  )

  it(
    "respects a mask that the command sets itself",
    function() assert.equal("A A", (places { "taskset", "-c", a, threads, "p" })) end
  )

  it("confines a static program, and says so", function()
    local found, notice = places { support.program "where_threads_static", "p" }
    assert.equal("A+B A+B", found)
    support.contains(notice, "linked statically")
  end)

  for name, command in pairs {
    ["GNU OpenMP"] = { support.program "where_gomp" },
    ["LLVM OpenMP"] = { support.program "where_llvm" },
    ["static OpenMP"] = { support.program "where_gomp_static" },
    ["static OpenMP behind a shell"] = { "sh", "-c", '"$0"; true', support.program "where_gomp_static" },
    ["OpenMP that is loaded late"] = { support.program "where_late", support.program "libwhere_gomp.so" },
  } do
    it("places " .. name .. " in list order", function()
      local found, notices = places(command)
      assert.equal("B A", found)
      assert.is_nil(notices:find "OMP")
      assert.equal("B A", (places(command, { OMP_NUM_THREADS = "2,1", KMP_AFFINITY = "disabled" })))
      assert.equal("B A B", (places(command, { OMP_NUM_THREADS = "3", OMP_WAIT_POLICY = "passive" })))
    end)
  end

  it("pins the calling thread, and still knows the other CPUs", function()
    if not b then pending "there is only one CPU" end
    local code = "lupe.pin(%d) print(lupe.pin.current()[1]) lupe.pin(%d) print(unpack(lupe.pin.current()))"
    assert.equal(("%d\n%d\n"):format(b, a), (support.lua(code:format(b, a))))
  end)
end)
