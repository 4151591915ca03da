---Lupe's library. The member lupe.NAME is the module lupe/NAME.lua, loaded on first use.
---
---The fields below are its public face: `help`, Tab and the API reference are made from them.
---@class lupe
---@field measure fun(options: lupe.MeasureOptions): lupe.Result Measures a command or a function.
---@field watch fun(options: lupe.WatchOptions): lupe.Watch Measures one interval after another.
---@field timeline table Writes a timeline as it grows.
---@field scope table Plots a timeline live.
---@field profile fun(options: lupe.MeasureOptions): lupe.Profile Finds the work and time of each function, loop and line.
---@field tree fun(options: lupe.TreeOptions): lupe.Tree Follows every process and thread of a command.
---@field compare fun(options: lupe.CompareOptions): lupe.Comparison Compares commands or stored results.
---@field diagnose fun(options: lupe.MeasureOptions): lupe.Diagnosis Says why a command is slow.
---@field counters lupe.counters Counts inside this process, from `start` to `stop`.
---@field region lupe.region Marks a region, for `lupe perfctr -m`.
---@field load fun(path: string, source?: string, benchmarks?: boolean): lupe.Result Reads a stored result.
---@field group lupe.group Makes a new performance group.
---@field groups table<string, lupe.Group> The known groups.
---@field quantities table<string, lupe.Quantity> What formulas can read.
---@field topology lupe.topology Describes the machine.
---@field events lupe.events Searches the events that can be counted by name.
---@field cpus lupe.cpus Resolves a CPU list.
---@field pin lupe.pin Pins the calling thread, or a command.
---@field mpi table Pins and measures MPI jobs.
---@field sweep lupe.sweep Clears NUMA nodes of page cache.
---@field doctor lupe.doctor Says what this machine can measure and set.
---@field validation table Checks the counters on kernels of known work.
---@field power table Energy, power and temperature.
---@field frequency table Reads, sets and holds clocks.
---@field features table Reads, sets and holds prefetchers and other switches.
---@field gpu table NVIDIA GPUs.
---@field bench lupe.bench Measures bandwidth, FLOP rates and latencies.
---@field roofline lupe.roofline Places a program under this machine's ceilings.
---@field plot fun(options: lupe.plot.Options): lupe.Plot Draws lines, points or bars.
---@field show lupe.show Prints values as tables.
---@field tables table Lays out tables and CSV.
---@field json table Encodes and decodes JSON.
---@field formats table Delivers a tool's report.
---@field errors table Raises errors with a cause and a hint.
---@field command table Runs a command with no shell.
---@field [string] any
local lupe = {}

require "lupe.interpreted_pairs"

return setmetatable(lupe, {
  __tostring = function() return require("lupe.help").text() end,
  __index = function(_, name)
    local module = "lupe." .. tostring(name)
    local found, member = pcall(require, module)
    if found then
      lupe[name] = member
      return member
    end
    if type(member) == "string" and member:find("module '" .. module .. "' not found", 1, true) then
      return nil
    end
    error(member, 0)
  end,
})
