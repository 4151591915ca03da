-- Top-down from Ice Lake on: the slots counter and its metrics register. The codes are Ice Lake's.
local function metric(name, umask)
  return { umask = umask, event = 0, width = 0, leader = "TOPDOWN.SLOTS", alias = name }
end

return {
  counters = 8,
  events = {
    ["TOPDOWN.SLOTS"] = { event = 0x00, umask = 0x04, width = 0, alias = "slots" },
    ["topdown-retiring"] = metric("topdown-retiring", 0x80),
    ["topdown-bad-spec"] = metric("topdown-bad-spec", 0x81),
    ["topdown-fe-bound"] = metric("topdown-fe-bound", 0x82),
    ["topdown-be-bound"] = metric("topdown-be-bound", 0x83),
    ["TOPDOWN.SLOTS_P"] = { event = 0xA4, umask = 0x01 },
    ["TOPDOWN.BACKEND_BOUND_SLOTS"] = { event = 0xA4, umask = 0x02 },
    ["IDQ_UOPS_NOT_DELIVERED.CORE"] = { event = 0x9C, umask = 0x01 },
    ["INT_MISC.UOP_DROPPING"] = { event = 0x0D, umask = 0x10 },
    ["UOPS_RETIRED.SLOTS"] = { event = 0xC2, umask = 0x02 },
    ["BR_INST_RETIRED.COND"] = { event = 0xC4, umask = 0x11 },
  },
  -- Most hypervisors hide the slots counter and its register. General counters count the same slots.
  fallbacks = {
    slots = "TOPDOWN.SLOTS_P",
    ["TOPDOWN.SLOTS"] = "TOPDOWN.SLOTS_P",
    ["topdown-retiring"] = "UOPS_RETIRED.SLOTS",
    ["topdown-fe-bound"] = "IDQ_UOPS_NOT_DELIVERED.CORE",
    ["topdown-be-bound"] = "TOPDOWN.BACKEND_BOUND_SLOTS",
  },
  quantities = {
    uops_retired = "UOPS_RETIRED.SLOTS",
    -- The four shares have eight bits each, so their sum is the whole that they are shares of.
    slots = {
      ["topdown-retiring"] = 1,
      ["topdown-bad-spec"] = 1,
      ["topdown-fe-bound"] = 1,
      ["topdown-be-bound"] = 1,
    },
    slots_frontend = function(e)
      return e["topdown-fe-bound"] - e["INT_MISC.UOP_DROPPING"] * e.slots / e["TOPDOWN.SLOTS"]
    end,
    slots_retiring = "topdown-retiring",
    slots_backend = "topdown-be-bound",
    slots_bad_speculation = function(e)
      return math.max(0, e.slots - e.slots_frontend - e.slots_retiring - e.slots_backend)
    end,
  },
}
