-- Runs every snippet of the docs, and every example script.
local snippets = require "support.snippets"
local support = require "support"

local MODES = { [""] = true, exact = true, fails = true, file = true, skip = true }
local SHOWN_ONLY = { text = true, json = true, csv = true }

local function find(...) return support.run({ "find", ... }).out:gmatch "[^\n]+" end

local function need_a_usual_machine()
  if jit.arch ~= "x64" then pending "the docs use the translator, which runs on x86-64 only" end
  if select(2, support.two_cpus()) ~= 1 then pending "the docs use CPUs 0 and 1" end
end

local function check(block, folder, run)
  assert(MODES[block.mode], "unknown word after the fence's language: " .. block.mode)
  if block.mode == "skip" then
    assert.not_equal("", block.argument, "a skipped block says why")
    if block.language == "lua" then assert(loadstring(block.code)) end
    if block.language == "sh" then assert.equal(0, run({ "bash", "-n", "-c", block.code }).status) end
  elseif block.mode == "file" then
    support.write(folder .. "/" .. block.argument:gsub("^~/", ""), block.code)
    if block.language == "lua" then assert(loadstring(block.code)) end
  else
    local argv, typed, shown = snippets.command(block)
    assert(argv, "nothing runs this block; call it text, or give it a file or a reason to skip it")
    need_a_usual_machine()
    local result = run(argv, typed)
    assert.equal(block.mode == "fails", result.status ~= 0, result.out .. result.err)
    for _, line in ipairs(shown or {}) do
      support.contains("\n" .. result.out, "\n" .. line)
    end
  end
end

for page in find("README.md", "docs", "-name", "*.md") do
  describe(page, function()
    local folder, run = snippets.workplace()
    for _, block in ipairs(snippets.parse(support.read(page))) do
      if block.mode ~= "" or not SHOWN_ONLY[block.language] then
        it("line " .. block.line, function() check(block, folder, run) end)
      end
    end
  end)
end

describe("the example", function()
  -- What the "Try:" line of each must print.
  local expected = {
    blas_threads = "\n +1 +0%.90%d+ ",
    compiler_flags = "\n%-O1 +%d+ +4000000 +0 ",
    complexity = "grows as n^[23]%.[90]",
    history = "The largest step is %+[%d.]+%%, at 80%.json",
    imbalance = "take 17%% off",
    instruction_gate = "Stored a baseline of %d+ instructions",
    library_calls = "\ndaxpy +2[%d.]* ",
    matrix_kernels = "\nunrolled +33554432 ",
    phases = "\nsort +0%.%d+",
    size_sweep = "\n +512 +268435456 ",
    thread_scaling = "\n +1 +[%d.]+ +1 +100\n +2 ",
  }

  local function workplace()
    need_a_usual_machine()
    local _, run = snippets.workplace()
    run { "cp", "-R", "build/share/lupe/examples/scripts/.", "." }
    return run
  end

  for path in find("scripts/examples", "-name", "*.lua") do
    local name = path:match "([^/]+)%.lua$"
    it(name .. " works, and is in the tour", function()
      local result =
        workplace() { "bash", "-e", "-c", assert(support.read(path):match "\n%-%- Try: ([^\n]+)") }
      assert.same({ 0, "" }, { result.status, result.err })
      assert.truthy(result.out:find(expected[name]), result.out)
      support.contains(support.read "docs/tour.md", name .. ".lua")
    end)
  end

  it("instruction_gate passes the same work, and fails more", function()
    local run = workplace()
    local function gate(size)
      return run { "lupe", "instruction_gate.lua", "base.json", "matrix", "-k", 0, "-n", size }
    end
    assert.same({ 0, 0, 1 }, { gate(100).status, gate(100).status, gate(102).status })
  end)
end)
