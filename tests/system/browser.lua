-- Opens reports in headless Chromium, and leaves screenshots in build/screenshots.
local lupe = require "lupe"
local sample = require "support.sample"
local support = require "support"

local as_root = support.run({ "id", "-u" }).out == "0\n"

local function chromium(theme, ...)
  local argv = {
    "chromium",
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
    "--allow-file-access-from-files",
    "--hide-scrollbars",
    "--user-data-dir=" .. support.folder(),
    "--blink-settings=preferredColorScheme=" .. (theme == "dark" and 0 or 1),
    ...,
  }
  if as_root then table.insert(argv, 2, "--no-sandbox") end
  local run = support.run(argv)
  assert.equal(0, run.status, run.err)
  return run.out
end

local function inspect(page, theme, width)
  local address = ("file://%s/tests/system/inspect.html?width=%d&page=file://%s"):format(
    support.root,
    width,
    page
  )
  local encoded = assert(chromium(theme, "--dump-dom", address):match '<pre id="findings">([^<]+)')
  return require("cjson").decode(
    (encoded:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
  )
end

local function gallery()
  local wave = {}
  for index = 1, 1e5 do
    wave[index] = index % 4e4 > 2e3 and 3e9 + 1e9 * math.sin(index / 5e3)
  end
  local parts = {}
  for index, options in ipairs {
    {
      title = sample.hostile,
      y = wave,
      name = sample.hostile,
      marks = { { x = 5e4, label = "checkpoint" } },
    },
    {
      title = "Roofline",
      log = "xy",
      x_label = "FLOP/byte",
      y_label = "GFLOP/s",
      x_range = { 0.03, 100 },
      { name = "Memory", x = { 0.01, 4, 1000 }, y = { 0.3, 120, 120 } },
      {
        name = "Kernels",
        kind = "scatter",
        x = { 0.12, 0.13, 20, 22, 24 },
        y = { 1, 1.1, 86, 80, 94 },
        labels = { "serial", "threaded", "unrolled", "blocked", "BLAS" },
      },
    },
    {
      kind = "bar",
      x = { "gcc", ("W"):rep(90) },
      { name = "-O2", 5, -2 },
      { name = "-O3", 12345678 },
      marks = { { y = 1e7, label = "limit" } },
    },
    {
      kind = "stacked",
      x = { "solve" },
      { name = "a", 1 },
      { name = "b", 2 },
      { name = "c", 3 },
      { name = "d", 4 },
      { name = "e", 5 },
    },
  } do
    parts[index] = lupe.plot(options):svg()
  end
  return lupe.markup.page("Plots", "<section>" .. table.concat(parts) .. "</section>")
end

describe("in Chromium,", function()
  local folder, shots = support.folder(), support.root .. "/build/screenshots"
  lupe.files.make_folder(shots)
  sample.result():save(folder .. "/report.html")
  support.write(folder .. "/plots.html", gallery())

  for _, name in ipairs { "report", "plots" } do
    for _, view in ipairs { { "light", 1200 }, { "dark", 1200 }, { "light", 500 } } do
      local theme, width = unpack(view)
      it(("the %s page is legible, %s and %d pixels wide"):format(name, theme, width), function()
        local page = ("%s/%s.html"):format(folder, name)
        local shot = ("--screenshot=%s/%s-%s-%d.png"):format(shots, name, theme, width)
        chromium(theme, shot, ("--window-size=%d,2200"):format(width), "file://" .. page)

        local found = inspect(page, theme, width)
        assert.equal(theme == "dark", found.brightness < 0.1)
        assert.is_true(found.contrast >= 4.5, "the weakest contrast is " .. found.contrast)
        assert.is_true(found.plots >= 4)
        assert.same({ 0, 0, 0 }, { found.overflow, found.foreign, found.dead_links })
        assert.same({}, found.misplaced)
        support.contains(found.text, sample.hostile)
      end)
    end
  end

  it("a plot is well-formed XML whatever bytes its names hold", function()
    local file = folder .. "/plot.svg"
    lupe.plot({ 1, 2, title = "a\255\0\239\191\191<b", name = sample.hostile }):save(file)
    local document = chromium("light", "--dump-dom", "file://" .. file)
    support.contains(document, "&lt;b</text>")
    assert.is_nil(document:find "parsererror")
  end)
end)
