-- Merging the results of ranks.
local json = require "lupe.json"
local kernel = require "support.kernel"
local lupe = require "lupe"
local support = require "support"

local contains = support.contains

-- Stores one made-up rank's result, laid out as Lupe does.
local function stored(rank, size, flops, change)
  local values = { cpu = 0, time = 1 + rank / 1e6, calls = 1, counts = { flops_dp = flops } }
  values.metrics = { Rate = flops and flops / values.time }
  local entry = { group = "MADE_UP", time_source = "native", total = values, columns = { values } }
  entry.count_names, entry.metric_names, entry.sources = { "flops_dp" }, { "Rate" }, { flops_dp = "exact" }
  entry.formulas, entry.reads = { Rate = "c.flops_dp / c.time" }, { Rate = { "flops_dp", "time" } }
  entry.missing, entry.missing_in_columns, entry.remedies = {}, {}, {}
  local document = { results = { entry }, mpi = { rank = rank, size = size }, exit = 0 }
  document.machine = { host = "node" .. math.floor(rank / 4) }
  if change then change(entry, document) end
  return lupe.formats.render(lupe.result.new(document), "json")
end

local function files_of(texts)
  local folder, paths = support.folder(), {}
  for i, text in ipairs(texts) do
    paths[i] = ("%s/%d.json"):format(folder, i)
    lupe.files.write(paths[i], text)
  end
  return paths
end

local function merged(texts) return lupe.mpi.merge(files_of(texts)) end

describe("a merged result", function()
  local texts = {}
  for rank = 0, 999 do
    texts[rank + 1] = stored(rank, 1000, rank == 417 and 9000 or 1000 + rank)
  end
  local job = merged(texts)

  it("has totals, percentiles, the imbalance and the outliers", function()
    local sum = 1000 * 1000 + 999 * 500 - 1417 + 9000
    assert.same({ sum, 1.000999 }, { job.counts.flops_dp, job.time })
    assert.equal(sum / 1.000999, job.metrics.Rate)
    local entry = json.decode(lupe.formats.render(job, "json")).results[1]
    local spread = entry.statistics.flops_dp
    assert.same(
      { 1000, 1249.75, 1500.5, 1750.25, 9000 },
      { spread.min, spread.p25, spread.median, spread.p75, spread.max }
    )
    assert.near(100 * (9000 / (sum / 1000) - 1), spread.imbalance, 1e-9)
    assert.same({ 417 }, spread.outliers)
    assert.same({ "node104", 417 }, { entry.columns[418].host, entry.columns[418].rank })
  end)

  it("stays short at a thousand ranks, also after it was stored", function()
    local text = lupe.formats.render(job, "txt")
    assert.is_true(select(2, text:gsub("\n", "")) < 15, text)
    contains(text, "1000 ranks on 250 hosts")
    contains(text, "Outlier: rank 417 on node104, with flops_dp = 9000 against a median of 1501")
    contains(lupe.formats.render(job, "html"), "Outlier: rank 417")
    contains(lupe.formats.render(job, "csv"), "\nMADE_UP,,Median,flops_dp,1500.5,,\n")
    assert.equal(
      text,
      lupe.formats.render(lupe.load(files_of({ lupe.formats.render(job, "json") })[1]), "txt")
    )
  end)

  it("is the same from files in another layout", function()
    local own = { stored(0, 2, 5), stored(1, 2, 7) }
    local other = { own[1]:gsub("\n *", ""), (own[2]:gsub("\n", "\r\n")) }
    assert.equal(lupe.formats.render(merged(own), "json"), lupe.formats.render(merged(other), "json"))
  end)

  it("is marked where a rank is absent, and has no sum where a rank lacks the count", function()
    local short = merged { stored(0, 4, 5), stored(2, 4, 7) }
    assert.same({ 12, { 1, 3 } }, { short.counts.flops_dp, short.job.lost })
    assert.equal("there is no result of ranks 1,3", short.quality.Rate.incomplete)
    local lacking =
      merged { stored(0, 2, 5), stored(1, 2, nil, function(entry) entry.missing.flops_dp = "no PMU" end) }
    assert.same({}, lacking.counts)
    assert.equal("on rank 1 (node0), no PMU", lacking.missing.Rate)
  end)

  it("runs no stored text but arithmetic", function()
    local function call(entry) entry.formulas.Rate = "math.max(c.flops_dp, 1)" end
    local result = merged { stored(0, 2, 5, call), stored(1, 2, 7, call) }
    contains(result.missing.Rate, "neither plain arithmetic")
    assert.equal(5, result.columns[1].metrics.Rate)
  end)

  it("is refused for files that are not of one job", function()
    contains(support.failure(merged, { stored(0, 2, 5), stored(0, 2, 5) }), "both are rank 0")
    contains(support.failure(merged, { stored(0, 2, 5), stored(2, 4, 5) }), "numbers of ranks differ")
    local plain = stored(0, 2, 5, function(_, document) document.mpi = nil end)
    contains(support.failure(merged, { plain, plain }), "1.json is not the result of one MPI rank")
    contains(support.failure(merged, { stored(0, 2, 5), stored(1, 2, 5):sub(1, -90) }), "truncated")
    local wrong = stored(1, 2, 5):gsub('"flops_dp": 5', '"flops_dp": "5"')
    contains(support.failure(merged, { stored(0, 2, 5), wrong }), "flops_dp must be a number")
  end)
end)

describe("quartiles", function()
  it("are those of the sorted values", function()
    math.randomseed(13)
    for count = 1, 200 do
      local values, expected = {}, {}
      for i = 1, count do
        values[i] = math.random(count % 2 == 0 and 5 or 1000)
      end
      local sorted = { unpack(values) }
      table.sort(sorted)
      for quarter = 1, 3 do
        local k, share = math.modf(1 + (count - 1) * quarter / 4)
        expected[quarter] = sorted[k] + share * ((sorted[k + 1] or sorted[k]) - sorted[k])
      end
      assert.same(expected, { require("lupe.mpi.spread").quartiles(values) })
    end
  end)
end)

describe("a socket's counters", function()
  -- Each rank runs on a stand-in node with CPUs 0-3 and 4-7 on its two sockets, whose memory traffic is steady.
  local function rank_on(rank, host, cpus)
    local machine = kernel.machine("skylake", { rates = { uncore_imc_0 = { [0x304] = 1000 } } })
    local file = support.folder() .. "/rank.json"
    machine.env.PMI_RANK = rank
    local run =
      machine:lupe { "perfctr", "-g", "MEM", "-o", file, cpus and "-c" or "-f", cpus or "-f", "true" }
    assert.equal(0, run.status, run.err)
    return (support.read(file):gsub('"host": "[^"]*"', ('"host": "%s"'):format(host)))
  end

  it("count once for each socket of each node", function()
    local function alone(cpus)
      return json.decode(rank_on(0, "a", cpus)).results[1].total.counts.mem_read_bytes
    end
    local first, second = alone "0", alone "4"
    local all = 2 * first + second
    assert.is_true(first > 0 and second > 0)
    local job =
      merged { rank_on(0, "a", "0-1"), rank_on(1, "a", "3-4"), rank_on(2, "a", "6"), rank_on(3, "b", "2") }
    assert.equal(all, job.counts.mem_read_bytes)
    assert.equal(all / 1e9, job.metrics["Memory read data volume [GBytes]"])
    local volume = 0
    for _, rank in ipairs(job.results[1].ranks) do
      volume = volume + (rank.metrics["Memory read data volume [GBytes]"] or 0)
    end
    assert.near(all / 1e9, volume, 1e-12)
    assert.equal(
      2 * (first + second),
      merged({ rank_on(0, "a"), rank_on(1, "a"), rank_on(2, "b") }).counts.mem_read_bytes
    )
  end)
end)
