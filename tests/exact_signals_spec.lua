-- Signals and faults under the translator. The scenes check what handlers see.
if jit.arch ~= "x64" then return pending "the exact source is available on x86-64 only" end

local exact = require "exact"

local function scenes(program, list)
  for _, case in ipairs(list) do
    it(case[1], function() exact.scene({ program, case[2] }, case[3], { status = case.status }) end)
  end
end

describe(
  "a translated program",
  function()
    scenes("signals", {
      { "loses no tick of a 2 kHz timer", "timer" },
      { "goes on from the context that a handler edited", "edited_context", 0 },
      { "keeps its vector state and flags from a handler", "vector_state", 0 },
      { "restarts a system call only with SA_RESTART", "restart", 0 },
      { "gets a signal that comes just before it blocks", "just_before_blocking", 3 * 3000 * 3001 / 2 },
      { "gets each queued signal once", "queued" },
      { "nests handlers and blocks signals as the kernel does", "masks", 0 },
      { "starts a handler from the mask of sigsuspend and its kin", "waiting_masks", 0 },
      { "can block, await and ignore the signals of faults", "fault_signals_sent", 5 },
      { "runs handlers on its alternate stack", "alternate_stack", 0 },
      { "can leave handlers by siglongjmp", "long_jumps" },
      { "can cancel a thread", "cancel", 0 },
      { "can be stopped and continued", "stop_and_continue", 0 },
      { "starts threads and processes while signals rain", "storm" },
    })
  end
)

describe(
  "a fault",
  function()
    scenes("faults", {
      { "shows the original addresses, and counts nothing after it", "kinds", 300 * 12 * 2 },
      { "that a handler mends counts its instruction once", "retried", 500 * 3 },
      { "of a full stack is handled on the alternate one", "stack_overflow", 5 },
      { "has a backtrace", "backtrace", 0 },
      { "in the argument of a system call is EFAULT", "bad_addresses", 0 },
      { "ends the counts though its signal is ignored", "crash_while_ignored", 101, status = 139 },
      { "ends the counts though its signal is blocked", "crash_while_blocked", 101, status = 139 },
      { "in its own handler ends the counts", "crash_in_handler", 202, status = 139 },
      { "that its handler sends again is fatal", "crash_sent_again", 102, status = 139 },
      { "with no stack for its handler ends the counts", "crash_without_stack", 101, status = 139 },
    })
  end
)
