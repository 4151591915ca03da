-- Holds every family's encodings against the vendors' event lists and libpfm4, and its top-down formulas against theirs.
local catalog = require "lupe.events.catalog"
local families = require "lupe.families"
local family_files = require "lupe.family_files"
local files = require "lupe.files"
local json = require "lupe.json"
local quantities = require "lupe.quantities"
local report = require "lupe.events.report"
local spelling = require "lupe.events.spelling"
local support = require "support"
local vendor_lists = require "lupe.events.vendor_lists"

local DATA = support.root .. "/../shared/data/events/"

-- A CPU's key, its family, and the vendor's list.
local CPUS = {}
for key, id, list in
  ([[
  GenuineIntel-6-2A-7 sandy_bridge intel/SNB    GenuineIntel-6-2D-7 sandy_bridge_ep intel/JKT
  GenuineIntel-6-3A-9 ivy_bridge intel/IVB      GenuineIntel-6-3E-4 ivy_bridge_ep intel/IVT
  GenuineIntel-6-3C-3 haswell intel/HSW         GenuineIntel-6-3F-2 haswell_ep intel/HSX
  GenuineIntel-6-3D-4 broadwell intel/BDW       GenuineIntel-6-4F-1 broadwell_ep intel/BDX
  GenuineIntel-6-5E-3 skylake intel/SKL         GenuineIntel-6-55-4 skylake_sp intel/SKX
  GenuineIntel-6-55-7 skylake_sp intel/CLX      GenuineIntel-6-7E-5 ice_lake intel/ICL
  GenuineIntel-6-8C-1 tiger_lake intel/TGL      GenuineIntel-6-6A-6 ice_lake_sp intel/ICX
  GenuineIntel-6-8F-8 sapphire_rapids intel/SPR GenuineIntel-6-CF-2 sapphire_rapids intel/EMR
  GenuineIntel-6-AD-1 granite_rapids intel/GNR  GenuineIntel-6-AF-3 sierra_forest intel/SRF
  GenuineIntel-6-B7-1 alder_lake intel/ADL      GenuineIntel-6-BE-0 gracemont intel/ADL
  AuthenticAMD-23-1-2 zen1 linux                AuthenticAMD-23-31-0 zen2 linux
  AuthenticAMD-25-1-1 zen3 linux                AuthenticAMD-25-11-1 zen4 linux
  AuthenticAMD-26-2-1 zen5 linux                0x00000000413fd0c1 neoverse_n1 arm
  0x00000000410fd490 neoverse_n2 arm            0x00000000411fd401 neoverse_v1 arm
  0x00000000410fd4f0 neoverse_v2 arm
]]):gmatch "(%S+) (%S+) (%S+)"
do
  CPUS[#CPUS + 1] = { key = key, id = id, list = list }
end

-- Each exception is a pattern of families, a pattern of events, and the reason.
local VENDOR_EXCEPTIONS = {
  { ".", "^topdown%-", "parts of the metrics register, under the codes that Linux gives them" },
  { ".", "^data_[rw]", "free-running counters, under the codes that Linux gives them" },
  { "neoverse_v2", "^cmem_", "Grace's fabric, under the codes of Linux's nvidia_cspmu driver" },
  { "skylake", "^L1D.M_EVICT$", "unlisted since Sandy Bridge; LIKWID's published counts use it" },
  { "_lake", "^L2_TRANS.L1D_WB$", "unlisted since Broadwell; LIKWID counts it under this code" },
  { "_rapids", "^L2_TRANS.L1D_WB$", "unlisted since Broadwell; LIKWID counts it under this code" },
  { "ice_lake_sp", "^L2_RQSTS.[MR][IE][SF]", "listed for the same core in Ice Lake's client list only" },
  { "_lake$", "^LONGEST_LAT_CACHE.REFERENCE$", "an architectural event that two client lists leave out" },
  { "tiger_lake", "XSNP_HITM$", "listed under the name XSNP_FWD" },
  { "skylake_sp", "DATA_RD_OR_RFO", "the union of the listed ALL_DATA_RD and ALL_RFO responses" },
  { "sierra_forest", "^L2_LINES_IN.ALL$", "the union of the four listed states" },
  { "zen[1-4]", "^ls_dispatch.all$", "the union of the three listed masks" },
  {
    "zen[1-3]",
    "^ls_l1_d_tlb_miss.all_l2_miss$",
    "the union of the four listed masks of second-level misses",
  },
  { "zen1", "^fp_ret_sse_avx_ops.[sd]p_flops$", "the union of the four listed masks of that precision" },
  { "zen[23]", "^fp_ret_sse_avx_ops.all$", "Linux sets four reserved bits too; libpfm has 0x0F" },
  { "zen3", "^l3_lookup_state.l3_miss$", "listed under the name l3_misses" },
  {
    "zen5",
    "^fp_ret_sse_avx_ops.*_flops$",
    "Linux's list sets only the type; LIKWID sets the operations too",
  },
}
local LIBPFM_EXCEPTIONS = {
  { "sandy_bridge", "ALL_BRANCHES$", "libpfm has the variant for precise sampling" },
  { ".", "^INST_RETIRED.ANY$", "libpfm has a placeholder for the fixed counter" },
  { "sapphire_rapids", "^CPU_CLK_UNHALTED.THREAD$", "libpfm has a placeholder for the fixed counter" },
}
local LIBPFM_MASK_EXCEPTIONS = {
  { "zen[12]", "^l2_pf_", "AMD's list sets every bit, for prefetchers that libpfm does not name" },
  { "zen[23]", "^bp_l1_tlb_miss_l2_tlb_miss$", "AMD's list sets every bit" },
  { "zen[34]", "fills.*all$", "AMD's list sets every bit" },
  { "zen3", "^l2_request_g1.all_no_prefetch$", "libpfm does not name bit 0, the second group of requests" },
}

local function is_excepted(exceptions, id, name)
  for _, exception in ipairs(exceptions) do
    if id:find(exception[1]) and name:find(exception[2]) then
      exception.used = true
      return true
    end
  end
end

local function unused(exceptions)
  local reasons = {}
  for _, exception in ipairs(exceptions) do
    reasons[#reasons + 1] = not exception.used and exception[2] or nil
  end
  return reasons
end

-- Terms in one line, without zeros. libpfm calls the off-core response config1.
local function bits(...)
  local terms = {}
  for _, more in ipairs { ... } do
    for term, value in pairs(more) do
      terms[term == "config1" and "offcore_rsp" or term] = value ~= 0 and value or nil
    end
  end
  return report.terms(terms)
end

local function by_name(entries, one_kind)
  local index = {}
  for _, entry in ipairs(entries) do
    index[(entry.pmu == one_kind and "cpu" or entry.pmu) .. " " .. spelling.normal(entry.name)] = entry
  end
  return index
end

local function need(path)
  if not files.exists(DATA .. path) then pending("the vendors' event lists are not at hand: " .. path) end
end

describe("a CPU's key", function()
  it("finds its family, and every family has a key here", function()
    local seen = { generic = true }
    for _, cpu in ipairs(CPUS) do
      assert.equal(cpu.id, families.find(cpu.key).id)
      assert.equal(cpu.id, family_files.match(families.key(cpu.id)).id)
      seen[cpu.id] = true
    end
    for _, id in ipairs((family_files.names())) do
      assert(seen[id], id .. " needs a line in CPUS, at the head of this file")
    end
  end)

  it("may be typed loosely, and an unknown one gets the generic events", function()
    assert.equal("sapphire_rapids", families.find("genuineintel-6-8f").id)
    assert.equal("zen3", families.find("AuthenticAMD-25-01-1").id)
    assert.equal("neoverse_v2", families.find("0x410FD4F0").id)
    for _, key in ipairs { "AuthenticAMD-26-50-0", "GenuineIntel-6-5-5", "HygonGenuine-24-0-1", "0x481fd010" } do
      assert.equal("generic", families.find(key).id)
    end
    support.contains(support.failure(families.find, "zen9"), "unknown CPU 'zen9'")
  end)

  it("is mapped as Intel's and Linux's maps have it", function()
    need "intel/mapfile.csv"
    local ours, checked = {}, 0
    for _, cpu in ipairs(CPUS) do
      ours[cpu.list:match "intel/(.*)" or ""] = cpu.id
    end
    ours.ADL = nil -- it is also the list of a model with efficiency cores alone
    for key, folder in support.read(DATA .. "intel/mapfile.csv"):gmatch "\n(%a+%-6%-%x+),[^,]*,/(%u+)/" do
      if ours[folder] then assert.equal(ours[folder], families.find(key).id, key) end
      checked = checked + (ours[folder] and 1 or 0)
    end
    assert.is_true(checked > 50)
  end)
end)

describe("a family", function()
  it(
    "defines only quantities of the PMU, reads all their events on the first trial, and has no spare event",
    function()
      for _, cpu in ipairs(CPUS) do
        for _, kind in ipairs(families.kinds { key = cpu.key }) do
          local used = { ["CPU_CLK_UNHALTED.REF_XCLK"] = true, ["CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE"] = true } -- with SMT
          for name, rule in pairs(kind.family.quantities) do
            assert(quantities[name].pmu, name)
            local recipe = assert(families.recipe_on(kind, name, { key = cpu.key }))
            local size = #recipe.events
            for seed = 1, 10 do
              math.randomseed(seed)
              local count =
                recipe.combine(setmetatable({}, { __index = function() return math.random(0, 3) * 1e6 end }))
              assert(count >= 0 and count % 1 == 0 and #recipe.events == size, name)
            end
            for _, event in ipairs(recipe.events) do
              used[event.name] = true
            end
            for event in pairs(type(rule) == "table" and rule[2] or {}) do
              used[event] = true
            end
          end
          for _, rule in pairs(kind.family.fallbacks) do
            used[rule] = true
          end
          for name, event in pairs(kind.family.events) do
            assert(used[name] or not event, cpu.id .. " does not use " .. name)
          end
        end
      end
    end
  )
end)

describe("the encodings", function()
  local checked_cpus = 0
  for _, cpu in ipairs(CPUS) do
    it(("of %s agree with the vendor's list"):format(cpu.key), function()
      need(cpu.list)
      local entries = vendor_lists.read(DATA .. cpu.list, families.key(cpu.key), cpu.list == "intel/ADL")
      local listed = by_name(entries, cpu.id == "gracemont" and "cpu_atom")
      local events, differences = catalog.list("family", { key = cpu.key }), {}
      for _, event in ipairs(events) do
        local spelled = spelling.parse(event.name)
        local theirs = listed[event.pmu .. " " .. spelling.normal(spelled.base)]
        local expected = theirs and bits(theirs.terms, spelled.terms) or "not listed"
        if expected ~= bits(event.terms) and not is_excepted(VENDOR_EXCEPTIONS, cpu.id, event.name) then
          table.insert(differences, ("%s: %s, theirs %s"):format(event.name, bits(event.terms), expected))
        end
      end
      assert.equal("", table.concat(differences, "\n"))
      assert.is_true(#events > 15)
      checked_cpus = checked_cpus + 1
    end)
  end

  it("need every exception to the vendors' lists", function()
    if checked_cpus < #CPUS then pending "not all of the vendors' event lists are at hand" end
    assert.same({}, unused(VENDOR_EXCEPTIONS))
  end)

  it("agree with libpfm4 on Intel, where it has the name", function()
    local differences, compared = {}, 0
    for _, cpu in ipairs(CPUS) do
      local known = by_name(cpu.key:find "Intel" and catalog.list("libpfm", { key = cpu.key }) or {})
      for _, event in ipairs(catalog.list("family", { key = cpu.key })) do
        local spelled = spelling.parse(event.name)
        local theirs = known[event.pmu .. " " .. spelling.normal(spelled.base)]
        local expected = theirs and catalog.complete(theirs) and bits(theirs.terms, spelled.terms)
        if
          expected
          and expected ~= bits(event.terms)
          and not is_excepted(LIBPFM_EXCEPTIONS, cpu.id, event.name)
        then
          table.insert(
            differences,
            ("%s %s: %s, theirs %s"):format(cpu.key, event.name, bits(event.terms), expected)
          )
        end
        compared = compared + (expected and 1 or 0)
      end
    end
    assert.equal("", table.concat(differences, "\n"))
    assert.same({}, unused(LIBPFM_EXCEPTIONS))
    assert.is_true(compared > 600)
  end)

  it("that come from libpfm4 count what the vendor's list means by the name", function()
    local harmless = { "^O[CF]", "PREC_DIST$", "^EXE.AMX_BUSY$" } -- off-core responses, and spare bits or codes
    for key, list in pairs { ["GenuineIntel-6-8F-8"] = "intel/SPR", ["GenuineIntel-6-6A-6"] = "intel/ICX" } do
      need(list)
      local compared = 0
      for _, theirs in ipairs(vendor_lists.read(DATA .. list, key)) do
        local skipped = theirs.pmu ~= "cpu"
        for _, pattern in ipairs(harmless) do
          skipped = skipped or theirs.name:find(pattern)
        end
        local ours = not skipped and require("lupe.events").resolve(theirs.name, { key = key })
        if ours then
          assert.equal(bits(theirs.terms):gsub("frontend", "offcore_rsp"), bits(ours[1].terms), theirs.name)
          compared = compared + 1
        end
      end
      assert.is_true(compared > 150)
    end
  end)

  -- libpfm's names for AMD are not Linux's, so a mask is held against all the bits that it knows for the code.
  it("set only mask bits that libpfm4 knows on AMD", function()
    local differences, compared = {}, 0
    for _, id in ipairs { "zen1", "zen2", "zen3", "zen4" } do
      local masks = {}
      for _, entry in ipairs(catalog.list("libpfm", { key = id })) do
        if entry.pmu == "cpu" and catalog.complete(entry) then
          masks[entry.terms.event] = bit.bor(masks[entry.terms.event] or 0, entry.terms.umask or 0)
        end
      end
      for _, event in ipairs(catalog.list("family", { key = id })) do
        local known = event.pmu == "cpu" and masks[event.terms.event]
        local stray = known and bit.band(event.terms.umask or 0, bit.bnot(known)) ~= 0
        if stray and not is_excepted(LIBPFM_MASK_EXCEPTIONS, id, event.name) then
          table.insert(
            differences,
            ("%s %s: %s, theirs 0x%x"):format(id, event.name, bits(event.terms), known)
          )
        end
        compared = compared + (known and 1 or 0)
      end
    end
    assert.equal("", table.concat(differences, "\n"))
    assert.same({}, unused(LIBPFM_MASK_EXCEPTIONS))
    assert.is_true(compared > 100)
  end)
end)

-- Counts of a plausible program in a million cycles. Other events get a few thousand, which differ by name.
local TYPICAL = {
  { "CPU_CLK_UNHALTED%.[TC]", 1e6 },
  { "^CPU_CYCLES$", 1e6 },
  { "^ls_not_halted_cyc", 1e6 },
  { "TOPDOWN.SLOTS", 5e6 },
  { "topdown%-retiring", 2.01e6 },
  { "topdown%-bad", 0.5e6 },
  { "topdown%-fe%-", 1e6 },
  { "topdown%-be%-", 1.51e6 },
  { "^topdown", 3e5 },
  { "^INST_RETIRED", 1.4e6 },
  { "UOPS_ISSUED", 1.7e6 },
  { "UOPS_RETIRED.*SLOTS", 1.5e6 },
  { "DELIVERED.CORE$", 7e5 },
  { "GE_1", 8e5 },
  { "DEC0$", 3e4 },
  { "MITE", 4e5 },
  { "^OP_SPEC", 1.7e6 },
  { "^OP_RETIRED", 1.5e6 },
  { "^STALL_SLOT$", 3.3e6 },
  { "^STALL_SLOT_", 1.6e6 },
  { "de_src_op", 1.7e6 },
  { "ex_ret_ops", 1.5e6 },
  { "de_no_dispatch[^:]*$", 1.2e6 },
}

local function typical(name)
  for _, rule in ipairs(TYPICAL) do
    if name:find(rule[1]) then return rule[2] end
  end
  local hash = 0
  for i = 1, #name do
    hash = (hash * 31 + name:byte(i)) % 9973
  end
  return 5000 + hash
end

-- Evaluates a vendor's formula, which may hold Python's `a if condition else b`.
local function evaluate(formula, value_of)
  local function convert(text)
    text = text:gsub("%b()", function(inner) return "(" .. convert(inner:sub(2, -2)) .. ")" end)
    return (text:gsub("^(.-) if (.-) else (.*)$", "(%2) and (%1) or (%3)"))
  end
  local functions =
    { min = math.min, max = math.max, d_ratio = function(a, b) return a / b end, smt_on = false }
  local scope = setmetatable(functions, { __index = function(_, name) return value_of(name) end })
  return assert(load("return " .. convert(formula), "formula", "t", scope))()
end

local function percent(key, name)
  local function count(quantity)
    local counts = setmetatable({}, { __index = function(_, event) return typical(event.name) end })
    return assert(families.recipe(quantity, { key = key })).combine(counts)
  end
  return 100 * count("slots_" .. name) / count "slots"
end

local function pairs_of(text) return text:gmatch "(%S+)=(%S+)" end

describe("the top-down formulas", function()
  local METRICS = {
    FRONTEND_BOUND = "topdown-fe-bound",
    BAD_SPECULATION = "topdown-bad-spec",
    RETIRING = "topdown-retiring",
    BACKEND_BOUND = "topdown-be-bound",
  }
  -- Intel's names for events that the families have under older ones.
  local RENAMED = {
    ["CYCLE_ACTIVITY.STALLS_TOTAL"] = "CYCLE_ACTIVITY.CYCLES_NO_EXECUTE",
    ["CYCLE_ACTIVITY.STALLS_MEM_ANY"] = "CYCLE_ACTIVITY.STALLS_LDM_PENDING",
    ["UOPS_EXECUTED.CORE:c1"] = "UOPS_EXECUTED.CYCLES_GE_1_UOP_EXEC",
    ["UOPS_EXECUTED.CORE:c2"] = "UOPS_EXECUTED.CYCLES_GE_2_UOPS_EXEC",
    ["UOPS_EXECUTED.CORE:c3"] = "UOPS_EXECUTED.CYCLES_GE_3_UOPS_EXEC",
  }
  local INTEL =
    [[frontend=Frontend_Bound bad_speculation=Bad_Speculation retiring=Retiring backend=Backend_Bound
    fetch_latency=Fetch_Latency fetch_latency=IFetch_Latency mispredicts=Branch_Mispredicts memory=Memory_Bound
    heavy=Heavy_Operations]]

  for id, path in
    pairs_of [[haswell_ep=HSX/metrics/haswellx broadwell_ep=BDX/metrics/broadwellx skylake_sp=SKX/metrics/skylakex
      ice_lake_sp=ICX/metrics/icelakex sapphire_rapids=SPR/metrics/sapphirerapids
      granite_rapids=GNR/metrics/graniterapids sierra_forest=SRF/metrics/sierraforest]]
  do
    it("are Intel's on " .. id, function()
      need("intel/" .. path .. "_metrics.json")
      local theirs, compared = {}, 0
      for _, metric in ipairs(json.decode(support.read(DATA .. "intel/" .. path .. "_metrics.json")).Metrics) do
        theirs[metric.MetricName] = metric
      end
      for name, their_name in pairs_of(INTEL) do
        local metric, values = theirs[their_name], {}
        for _, event in ipairs(metric and metric.Events or {}) do
          local part = event.Name:match "^PERF_METRICS%.(.*)"
          local ours = part and (METRICS[part] or "topdown")
            or id:find "well" and RENAMED[event.Name]
            or event.Name
          values[event.Alias] = typical((ours:gsub("%.ALL_P$", ".ALL")))
        end
        if metric then
          assert.near(
            evaluate(metric.Formula, function(alias) return values[alias] end),
            percent(id, name),
            1e-3,
            name
          )
          compared = compared + 1
        end
      end
      assert.is_true(compared >= 6)
    end)
  end

  for key, file in pairs_of "0x410fd492=n2 0x410fd493=n2-r0p3 0x411fd401=v1 0x410fd4f0=v2" do
    it("are Arm's on Neoverse " .. file, function()
      need "arm"
      local theirs = json.decode(support.read(DATA .. "arm/neoverse-" .. file .. ".json")).metrics
      for name, their_name in
        pairs_of "frontend=frontend_bound backend=backend_bound retiring=retiring bad_speculation=bad_speculation"
      do
        assert.near(evaluate(theirs[their_name].formula, typical), percent(key, name), 1e-3, name)
      end
    end)
  end

  for _, id in ipairs { "zen4", "zen5" } do
    it("are AMD's on " .. id, function()
      need "linux"
      local theirs = {}
      for _, metric in ipairs(json.decode(support.read(DATA .. "linux/x86/amd" .. id .. "/pipeline.json"))) do
        local formula =
          metric.MetricExpr:gsub("cpu@(.-)\\,cmask\\=0x(%d)@", "%1__c%2"):gsub("(%l)%.(%l)", "%1__%2")
        theirs[metric.MetricName:gsub("_by_", "_"):gsub("_from_", "_")] = formula
      end
      local function value_of(name)
        if theirs[name] then return evaluate(theirs[name], value_of) end
        return typical((name:gsub("__c(%d)$", ":c%1"):gsub("__", ".")))
      end
      for name, their_name in
        pairs_of [[frontend=frontend_bound backend=backend_bound retiring=retiring bad_speculation=bad_speculation
          smt=smt_contention fetch_latency=frontend_bound_latency mispredicts=bad_speculation_mispredicts
          memory=backend_bound_memory heavy=retiring_microcode]]
      do
        assert.near(100 * value_of(their_name), percent(id, name), 1e-3, name)
      end
    end)
  end
end)
