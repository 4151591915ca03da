local cjson = require "cjson"
local lupe = require "lupe"

local json, tables = lupe.json, lupe.tables

describe("JSON", function()
  it(
    "keeps every digit",
    function()
      assert.equal(
        "[9007199254740992, 123456789012345, 0.1, 1e+300, -3]\n",
        json.encode { 2 ^ 53, 123456789012345, 0.1, 1e300, -3 }
      )
    end
  )

  it("orders keys, and writes what is absent or not finite as null", function()
    local value = json.object({ b = 1 / 0, z = {}, a = json.object {} }, { "z", "gone" })
    assert.equal('{"z":[],"gone":null,"a":{},"b":null}', (json.encode(value):gsub("%s", "")))
  end)

  it(
    "stays valid whatever bytes a string holds",
    function() assert.equal('"\\u001b\\"é\\ufffd\\ufffd\\ufffdx"\n', json.encode '\27"é\255\226\130x') end
  )

  it("reads back random values exactly", function()
    math.randomseed(3)
    local function random_value(depth)
      local kind = math.random(depth > 0 and 5 or 3)
      if kind == 1 then return math.floor(math.random() * 2 ^ 53) end
      if kind == 2 then return (math.random() - 0.5) * 10 ^ math.random(-30, 30) end
      if kind == 3 then return string.char(math.random(0, 127), math.random(0, 127)) .. "ü€" end
      local value = {}
      for i = 1, math.random(0, 4) do
        value[kind == 4 and i or "k" .. math.random(99)] = random_value(depth - 1)
      end
      return value
    end
    for _ = 1, 300 do
      local value = random_value(6)
      assert.same(value, (json.decode(json.encode(value))))
      assert.same(value, cjson.decode(json.encode(value)))
    end
  end)
end)

describe("a table", function()
  local rows =
    { header = { "Name", "Value" }, { "größe", 2 ^ 53 }, { "a\27b", 0.25 }, {}, { '=1,"2"', false } }

  it("is aligned, with control characters escaped", function()
    local expected = {
      "Name               Value",
      "------  ----------------",
      "größe   9007199254740992",
      "a\\x1bb            0.2500",
      "------  ----------------",
      '=1,"2"                 -',
    }
    assert.equal(table.concat(expected, "\n") .. "\n", tables.text(rows))
  end)

  it(
    "keeps text as text in CSV",
    function()
      assert.equal('Name,Value\ngröße,9007199254740992\na\27b,0.25\n"\'=1,""2""",\n', tables.csv(rows))
    end
  )
end)

describe("a command line", function()
  local tool = {
    command = "t",
    wrapper = true,
    options = { { "-n --count", value = "N", many = true }, { "-q --quiet" } },
  }

  it("gives any words after the first operand to the command", function()
    math.randomseed(5)
    local pieces = { "-n", "--count", "-q", "--", "-", "", "x", "--count=1", "-z", "=" }
    for _ = 1, 500 do
      local words = { "-q", "--count=a=b", "-count", "-q", "program" }
      for _ = 1, math.random(0, 5) do
        words[#words + 1] = pieces[math.random(#pieces)]
      end
      assert.same(
        { { quiet = true, count = { "a=b", "-q" } }, { unpack(words, 5) } },
        { lupe.options.parse(tool, words) }
      )
      local ok, problem = pcall(lupe.options.parse, tool, { unpack(words, 6) })
      assert(ok or lupe.errors.is(problem), problem)
    end
  end)
end)
