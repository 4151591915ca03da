local errors = require "lupe.errors"

---The AArch64 spelling of kernels.
local arm64 = {}

---Each vector width's suffix and bytes.
arm64.widths = { { "neon", 16 } }

---The bytes that displacements may span.
arm64.reach = 4096

---Saves and restores the registers that a routine must keep.
arm64.enter = "stp d8, d9, [sp, -64]!\nstp d10, d11, [sp, 16]\nstp d12, d13, [sp, 32]\nstp d14, d15, [sp, 48]"
arm64.leave =
  "ldp d10, d11, [sp, 16]\nldp d12, d13, [sp, 32]\nldp d14, d15, [sp, 48]\nldp d8, d9, [sp], 64\nmov w0, 0\nret"

local SIZES = { [4] = "s", [8] = "d", [16] = "q" }
local FIRST_POINTER = 7 -- streams are in x8 to x15

---The features of /proc/cpuinfo that a form needs.
---@return string[]
function arm64.needs() return { "asimd" } end

---@param form lupe.bench.Form
---@param _ lupe.bench.Trace
---@param lines string[]
---@return lupe.bench.Emitter
function arm64.emitter(form, _, lines)
  local size, scalar = SIZES[form.bytes], form.bytes == form.element
  local spelled = scalar and size .. "%d" or form.element == 8 and "v%d.2d" or "v%d.4s"
  local function add(format, ...) lines[#lines + 1] = format:gsub("@", { ["@"] = spelled }):format(...) end
  local emit = { registers = 32, folds = false, in_place = false }
  function emit.load(register, place)
    add("ldr %s%d, [x%d, %d]", size, register, FIRST_POINTER + place.stream, place.offset)
  end
  function emit.store(registers, place, stride)
    local pointer, paired = FIRST_POINTER + place.stream, stride == form.bytes and #registers % 2 == 0
    if form.non_temporal and not paired then
      errors.raise "AArch64 has non-temporal stores only for pairs of neighbours"
    end
    for i = 1, #registers, paired and 2 or 1 do
      local offset = place.offset + (i - 1) * stride
      if paired then
        local mnemonic = form.non_temporal and "stnp" or "stp"
        add("%s %s%d, %s%d, [x%d, %d]", mnemonic, size, registers[i], size, registers[i + 1], pointer, offset)
      else
        add("str %s%d, [x%d, %d]", size, registers[i], pointer, offset)
      end
    end
  end
  function emit.move(to, from) add("mov v%d.16b, v%d.16b", to, from) end
  function emit.operate(op, to, left, right) add("f%s @, @, @", op, to, left, right) end
  function emit.multiply_add(sum, left, right)
    add(scalar and "fmadd @, @, @, @" or "fmla @, @, @", sum, left, right, sum)
  end
  return emit
end

---@param loop lupe.bench.Loop
---@param form lupe.bench.Form
---@return table kernel Its assembly, instruction counts and alignment.
function arm64.routine(loop, form)
  local lines = { arm64.enter }
  local function add(format, ...) lines[#lines + 1] = format:format(...) end
  local function each_stream(format)
    for stream = 1, loop.streams do
      add((format:gsub("@", "x" .. FIRST_POINTER + stream)), 8 * (stream + 1))
    end
  end
  each_stream "ldr @, [x0, %d]"
  add(
    "ldr x2, [x0]\nadd x3, x8, x2\nmov x4, %d\nmovk x4, %d, lsl 16",
    loop.step % 65536,
    math.floor(loop.step / 65536)
  )
  for index, preset in ipairs(loop.presets) do
    add("ldr q%d, value%d", preset.register, index)
  end
  add(".p2align 6\npass:\n  %s", table.concat(loop.body, "\n  "))
  each_stream "  add @, @, x4"
  add "  cmp x8, x3\n  b.ne pass"
  each_stream "sub @, @, x2"
  add "subs x1, x1, 1\nb.ne pass\nldr x5, [x0, 8]"
  for index, register in ipairs(loop.results) do
    add("str q%d, [x5, %d]", register, 64 * (index - 1))
  end
  add("%s\n.p2align 4", arm64.leave)
  for index, preset in ipairs(loop.presets) do
    add("value%d: .rept %d; .%s %.17g; .endr", index, 16 / form.element, form.type, preset.value)
  end
  return {
    assembly = table.concat(lines, "\n") .. "\n",
    pass_instructions = #loop.body + loop.streams + 2,
    repeat_instructions = loop.streams + 2,
    alignment = form.element,
  }
end

return arm64
