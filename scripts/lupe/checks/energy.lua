-- Energy counters, and NVIDIA GPUs.
local meters = require "lupe.power.meters"
local text = require "lupe.text"

---@return lupe.Finding
local function energy()
  local list, names, refusal = meters.open(), {}, nil
  require("lupe.tally").close(meters.channels(list))
  for _, open in ipairs(list) do
    refusal = refusal or open.refusal
    if open.via then names[("%s (%s)"):format(open.domain, open.via)] = true end
  end
  local readable = table.concat(text.keys(names), ", ")
  return {
    area = "measure",
    subject = "Energy",
    ok = readable ~= "",
    detail = refusal and (readable ~= "" and readable .. "; " or "") .. refusal.reason
      or readable ~= "" and readable
      or meters.absence(),
    remedy = refusal and refusal.remedy,
  }
end

---@return lupe.Finding
local function gpus()
  local devices, refusal = require("lupe.gpu").find()
  local parts, any = {}, false
  for i, device in ipairs(devices) do
    local gives = device.has_activity and "energy and activity by unit" or "energy and utilization"
    parts[i] = ("GPU %d: %s"):format(
      device.index,
      device.problem or ("%s, with %s"):format(device.name or "unnamed", gives)
    )
    any = any or not device.problem
  end
  return {
    area = "measure",
    subject = "NVIDIA GPUs",
    ok = any,
    detail = refusal and refusal.reason or table.concat(parts, "; "),
  }
end

---@type lupe.Check
return function() return { energy(), gpus() } end
