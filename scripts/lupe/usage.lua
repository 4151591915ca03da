---The `lupe` command itself, described as any tool is.
---@type lupe.Tool
---@diagnostic disable-next-line: missing-fields
return {
  command = "lupe",
  summary = "Measure and explore the performance of programs",
  description = "With no operand, Lupe opens a Lua prompt.",
  usage = "[OPTIONS] [TOOL ARGUMENTS... | FILE.lua ARGUMENTS...]",
  wrapper = true,
  options = {
    { "-e --execute", value = "CODE", many = true, help = "Run Lua code" },
    { "-i --interactive", help = "Open the prompt after the code or the script has run" },
    {
      "--source",
      value = "NAME",
      help = "Run the prompt or script under a source that translates, such as exact",
    },
  },
  examples = {
    { "lupe perfctr -C 0-1 -g FLOPS_DP ./a.out", "Count a program's floating-point operations on two CPUs." },
    { 'lupe -e \'print(lupe.measure { "OS", run = { "ls" } })\'', "Use the library." },
  },
}
