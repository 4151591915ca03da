local lupe = require "lupe"
local sample = require "support.sample"
local support = require "support"

local function page_of(entries) return lupe.formats.render(lupe.result.new { results = entries }, "html") end

describe("the HTML format", function()
  local page = lupe.formats.render(sample.result(), "html")

  it("shows values with their sources, marks and reasons", function()
    for _, part in ipairs {
      '<data value="12740000000">12<i>740</i><i>000</i><i>000</i></data>',
      "flops_dp<small>exact</small>",
      "Missing: this virtual machine exposes no PMU.",
      "incomplete: a setuid child ran natively",
      "DP [MFLOP/s] (translated run)",
      "The command ended with status 3.",
      "Each of the 96 CPUs",
      "<title>flops_dp, 512-bit: 11200000000</title>",
      "c.cycles &lt; 1",
    } do
      support.contains(page, part)
    end
    assert.is_nil(page:match('"row">CPI.-</tr>'):find "<data")
  end)

  it("keeps users' text as text, and needs no other file", function()
    support.contains(page, "&lt;img src=x")
    for _, pattern in ipairs { "<img", "<script", "<link", "url%(", 'href="[^#]' } do
      assert.is_nil(page:find(pattern), pattern)
    end
  end)

  it("has every digit of a count", function()
    local entry = sample.entry(1)
    entry.total.counts.flops_dp = 2 ^ 53 - 1
    support.contains(page_of({ entry }):gsub("</?i>", ""), ">9007199254740991<")
  end)

  it("stays small with very many threads", function()
    local large = page_of { sample.entry(20000) }
    support.contains(large, "The first 1024 of 20000")
    assert.is_true(#large < 1.5e6)
  end)
end)

describe("lupe report", function()
  local function stored()
    local folder = support.folder()
    sample.result():save(folder .. "/run.json")
    return folder
  end

  it("gives the page that the measurement would have, to a file or a pipe", function()
    local folder, page = stored(), lupe.formats.render(sample.result(), "html")
    assert.equal(page, support.lupe({ "report", "run.json" }, { cwd = folder }).out)
    assert.equal(0, support.lupe({ "report", "run.json", "-o", "page.html" }, { cwd = folder }).status)
    assert.equal(page, support.read(folder .. "/page.html"))
  end)

  it("prints JSON with --json, as the other tools do", function()
    local folder = stored()
    local printed = support.lupe({ "report", "--json", folder .. "/run.json" }).out
    assert.same(sample.result().results[1].total.counts, lupe.json.decode(printed).results[1].total.counts)
  end)

  it("says that another tool's JSON holds no measurement", function()
    local file = support.folder() .. "/other.json"
    for _, words in ipairs { "topology", "doctor kernel", "pin true" } do
      local tool, operand = unpack(support.words(words))
      assert.equal(0, support.lupe({ tool, "-o", file, operand }).status)
      support.contains(support.lupe({ "report", file }).err, "other.json holds no measurement")
    end
  end)

  it("writes beside the result at a terminal, but not over a page of the user's", function()
    local folder = stored()
    local function at_terminal()
      return support.run(
        { "script", "-qec", support.quote(support.lupe_path) .. " report run.json", "/dev/null" },
        { cwd = folder }
      )
    end
    assert.same({ "run.html\r\n", "run.html\r\n" }, { at_terminal().out, at_terminal().out })
    support.contains(support.read(folder .. "/run.html"), "<svg")
    support.write(folder .. "/run.html", "mine")
    support.contains(at_terminal().out, "run.html exists, and Lupe did not write it")
    assert.equal("mine", support.read(folder .. "/run.html"))
  end)

  it("loads no module from the current folder, where a script still finds its own", function()
    local folder = stored()
    support.write(folder .. "/cjson.lua", "os.exit(9)")
    support.write(folder .. "/mine.lua", "return 5")
    assert.equal(0, support.lupe({ "report", "run.json" }, { cwd = folder }).status)
    assert.equal(
      "3\t5\n",
      support.lupe({ "-e", 'print(lupe.load("run.json").exit, (require "mine"))' }, { cwd = folder }).out
    )
  end)

  it("takes a result with only the keys that the format requires", function()
    local file = support.write(
      support.folder() .. "/bare.json",
      [[{"format": 1, "machine": {}, "results": [{"group": "G",
      "total": {"counts": {"loads": 7}}, "columns": [{"counts": {"loads": 7}}, {"counts": {}}]}]}]]
    )
    support.contains(support.lupe({ "report", file }).out, '<data value="7">')
  end)

  it("explains a missing operand and a truncated file, and writes nothing", function()
    local folder = stored()
    support.contains(support.lupe({ "report" }).err, "name a stored result")
    support.write(folder .. "/cut.json", support.read(folder .. "/run.json"):sub(1, 500))
    local run = support.lupe({ "report", "cut.json", "-o", "cut.html" }, { cwd = folder })
    support.contains(run.err, "truncated")
    assert.same({ 1, nil }, { run.status, (support.read(folder .. "/cut.html")) })
  end)
end)
