local lupe = require "lupe"
local support = require "support"

local function drawn(options, size)
  return lupe.plot(options):text(size or { width = 60, height = 9, color = false })
end

-- The unbroken parts of the first line in an SVG, each a list of { x, y }.
local function line_parts(options)
  local parts = {}
  for step, x, y in
    lupe.plot(options):svg():match('d="([^"]*)" class="s1" fill="none"'):gmatch "([ML])(%S+) ([-%d.]+)"
  do
    if step == "M" then parts[#parts + 1] = {} end
    table.insert(parts[#parts], { tonumber(x), tonumber(y) })
  end
  return parts
end

local function ticks(options)
  return (drawn(options, { width = 80, color = false }):match "\n *([^\n]*)$":gsub(" +", " "))
end

describe("lupe.plot", function()
  it(
    "draws bars in proportion, and a missing one as a dash",
    function()
      assert.equal(
        table.concat({
          "  a │██████████ 20",
          "  b │ -",
          "  c │████████████████████ 40",
          "nil │ 0",
          "    └┬────────┬─────────┬",
          "     0       20        40",
        }, "\n"),
        drawn(
          { kind = "bar", x = { "a", "b", "c", "nil" }, y = { 20, false, 40, 0 } },
          { width = 37, color = false }
        )
      )
    end
  )

  it("takes values with names for bars", function()
    local bars = drawn { kind = "bar", x = { "a", "b" }, y = { 1, 2 } }
    assert.equal(bars, drawn { x = { "a", "b" }, y = { 1, 2 } })
    assert.equal(bars, drawn { y = { b = 2, a = 1 } })
  end)

  it("stacks bars end to end, and gives no total where a part is missing", function()
    local picture = drawn(
      { kind = "stacked", x = { "p", "q" }, { name = "a", 10, 10 }, { name = "b", 30 } },
      { width = 35, color = false }
    )
    support.contains(picture, "p │" .. ("█"):rep(5) .. ("▒"):rep(15) .. " 40\nq │█████ -\n")
    support.contains(picture, "█ a   ▒ b")
  end)

  it("puts a point at the ticks of its values", function()
    local picture = drawn { kind = "scatter", x = { 0, 10 }, y = { 0, 100 }, x_range = { 0, 10 } }
    assert.truthy(picture:find "^100 ┤ +●\n")
    support.contains(picture, "  0 ┤●\n")
  end)

  it("breaks a line at each kind of gap", function()
    for _, gap in ipairs { false, 0 / 0, math.huge, require("cjson").null, lupe.json.null } do
      assert.equal(2, #line_parts { 5, 6, gap, 7, 8 })
    end
    assert.equal(2, #line_parts { y = { 5, 6, nil, 7, 8 } })
  end)

  it("spaces a log axis by ratios, and says what it left out", function()
    local points = line_parts({ 1, 10, 100, log = "y" })[1]
    assert.near(points[2][2] - points[3][2], points[3][2] - points[4][2], 0.11)
    support.contains(drawn { 1, 0, -1, 100, log = "y" }, "Left out: 2 values, not above zero")
  end)

  it("chooses round ticks", function()
    assert.equal("1 2 3", ticks { 1, 1, 1 })
    assert.equal("0 0.2 0.4 0.6 0.8 1", ticks { x = { 0, 0.3, 1 }, y = { 1, 1, 1 } })
    assert.equal("1 10 100 1k 10k 100k 1M", ticks { x = { 1, 1e6 }, y = { 1, 1 }, log = "x" })
    assert.equal("256Ki 512Ki 1Mi 2Mi", ticks { x = { 2 ^ 18, 2 ^ 21 }, y = { 1, 1 }, log = "x" })
  end)

  it("clips a line to the range", function()
    local part = line_parts({ x = { -10, 20 }, y = { -10, 20 }, x_range = { 0, 10 }, y_range = { 0, 10 } })[1]
    assert.same({ 0, 300, 0 }, { math.abs(part[1][1]), part[1][2], math.abs(part[2][2]) })
  end)

  it("keeps one spike among a million points, in a small picture", function()
    local values = {}
    for index = 1, 1e6 do
      values[index] = index == 654321 and 100 or index % 7
    end
    local top = math.huge
    for _, point in ipairs(line_parts({ y = values })[1]) do
      top = math.min(top, point[2])
    end
    assert.equal(0, top)
    assert.is_true(#lupe.plot({ y = values }):svg() < 60000)
    assert.is_true(#lupe.plot({ x = values, y = values }):svg() < 60000)
  end)

  it("shows every label, beside its point or below the plot", function()
    local options =
      { kind = "scatter", x = {}, y = {}, labels = {}, marks = { { y = 2, label = "the limit" } } }
    for index = 1, 20 do
      options.x[index], options.y[index], options.labels[index] = 1, 1, ("<%d>"):format(index)
    end
    local picture = drawn(options)
    for _, label in ipairs { "the limit", unpack(options.labels) } do
      support.contains(picture, label)
    end
  end)

  it("keeps names as text", function()
    local plot = lupe.plot { 1, 2, title = "\27[2J<b>\255", name = "a&b" }
    assert.is_nil(plot:text({ color = false }):find "[\27\255]")
    support.contains(plot:svg(), ">\\x1b[2J&lt;b&gt;?<")
    support.contains(plot:svg(), ">a&amp;b<")
  end)

  it("saves by suffix", function()
    local folder, plot = support.folder(), lupe.plot { 1, 2 }
    for suffix, start in pairs { svg = "<svg xmlns", html = "<!DOCTYPE html>", txt = "2 ┤" } do
      plot:save(folder .. "/plot." .. suffix)
      assert.equal(start, support.read(folder .. "/plot." .. suffix):sub(1, #start))
    end
    support.contains(support.failure(plot.save, plot, folder .. "/plot.png"), ".html, .svg, .txt")
  end)

  it("explains bad input", function()
    for expected, options in pairs {
      ["Did you mean x_label?"] = { 1, xlabel = "" },
      ["Did you mean scatter?"] = { 1, kind = "scater" },
      ["series 2: y[1] is a string"] = { { 1 }, { "1" } },
      ["y has 2 values, and x only 1"] = { x = { 1 }, y = { 1, 2 } },
      ["above zero, on a log axis"] = { 1, log = "y", y_range = { 0, 1 } },
      ["x_range must rise"] = { 1, x_range = { 2, 1 } },
      ["cannot have a log axis"] = { 1, kind = "stacked", log = "y" },
      ["more than 10000 bars"] = { y = { [10001] = 1 }, kind = "bar" },
      ["series 1: y must be a list"] = { { y = { a = 1 } } },
      ["marks is a list"] = { 1, marks = { y = 1 } },
    } do
      local message = support.failure(function() return (lupe.plot(options)) end)
      support.contains(message, expected)
      support.contains(message, "plot_spec.lua:")
    end
  end)

  it("stays inside its width and finite, whatever the numbers", function()
    math.randomseed(3)
    local function pick(list) return list[math.random(#list)] end
    local function values(count)
      local list, base, scale =
        {}, pick { 0, 0, 0, 1, -1, 2 ^ 53 }, 10 ^ pick { -300, -9, -1, 0, 0, 3, 12, 299 }
      for index = 1, count do
        list[index] = math.random(8) > 1 and base + scale * pick { 0, 1, math.random(), -math.random(), 1e-9 }
      end
      return list
    end
    for trial = 1, 1500 do
      local kind, count = pick { "line", "scatter", "bar", "stacked" }, pick { 0, 1, 2, 7, 40 }
      local points = kind == "line" or kind == "scatter"
      local options = { values(count), values(count), kind = kind, x = points and values(count) or nil }
      options.log = kind ~= "stacked" and pick { false, "y", points and "xy" } or nil
      options.y_range = pick { {}, {}, { 1 }, { false, 5 }, { 0.5, 2 } }
      options.marks = { { y = values(1)[1] or nil, label = "mark" } }
      local plot = lupe.plot(options)
      for line in plot:text({ width = 72, color = false }):gmatch "[^\n]+" do
        assert(lupe.text.width(line) <= 72, ("trial %d: %s"):format(trial, line))
      end
      assert(not plot:svg():find "%Anan%A" and not plot:svg():find "%Ainf%A", "trial " .. trial)
    end
  end)
end)
