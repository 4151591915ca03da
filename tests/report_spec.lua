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
