-- Made-up results, with every feature that a report must show.
local sample = {}

sample.hostile = [[<img src=x onerror="document.title='broken'">&amp;</style></svg><script>1</script>]]

local function column(cpu, share)
  local counts =
    { fp_dp_scalar = 3e7 * share, fp_dp_128 = 0, fp_dp_256 = 2e7 * share, fp_dp_512 = 1e8 * share }
  counts.flops_dp, counts.load_bytes, counts.store_bytes = 91e7 * share, 4e9 * share, 1e9 * share
  return { cpu = cpu, time = 1.25, calls = 3, counts = counts, metrics = { ["DP [MFLOP/s]"] = 728 * share } }
end

function sample.entry(columns, region, time)
  local entry = {
    group = "FLOPS_DP",
    region = region,
    time_source = "translated",
    count_names = {
      "flops_dp",
      "fp_dp_scalar",
      "fp_dp_128",
      "fp_dp_256",
      "fp_dp_512",
      "load_bytes",
      "store_bytes",
    },
    metric_names = { "DP [MFLOP/s]", "CPI" },
    formulas = { ["DP [MFLOP/s]"] = "c.flops_dp / c.time / 1e6", CPI = "c.cycles < 1 and 0" },
    reads = { ["DP [MFLOP/s]"] = { "flops_dp", "time" } },
    sources = {},
    missing = { CPI = "this virtual machine exposes no PMU" },
    missing_in_columns = {},
    remedies = {},
    columns = {},
  }
  for _, name in ipairs(entry.count_names) do
    entry.sources[name] = "exact"
  end
  local sum = 0
  for index = 1, columns do
    local share = 1 + index * 7 % 5
    entry.columns[index], sum = column(index - 1, share), sum + share
  end
  entry.total = column(nil, sum)
  entry.total.time = time or entry.total.time
  entry.total.quality = { load_bytes = { incomplete = "a setuid child ran natively" } }
  return entry
end

function sample.result()
  return require("lupe.result").new {
    command = { "./solver", "--mesh", sample.hostile },
    exit = 3,
    notices = { "a setuid child ran natively" },
    results = { sample.entry(4), sample.entry(96, "assemble", 0.4), sample.entry(1, sample.hostile, 0.7) },
  }
end

return sample
