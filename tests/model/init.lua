-- What the specs of the model share: small machines, and scenes played on them.
local support = require "support"

local model = { scenes = support.root .. "/build/tests/model/scenes" }

local folder, made = support.folder(), 0

local function object(type, mask, attributes, inner)
  local sets = ('cpuset="0x%x" complete_cpuset="0x%x" nodeset="0x1" complete_nodeset="0x1"'):format(
    mask,
    mask
  )
  return ('<object type="%s" %s %s>\n%s</object>\n'):format(type, sets, attributes, inner or "")
end

-- Writes hwloc's XML for two cores. A level is { KiB, ways }. The third is shared, unless `sockets` is 2.
function model.machine(levels)
  local function cache(level, mask, inner)
    if not levels[level] then return inner end
    local attributes =
      'cache_size="%d" depth="%d" cache_linesize="%d" cache_associativity="%d" cache_type="0"'
    attributes = attributes:format(levels[level][1] * 1024, level, levels.line or 64, levels[level][2])
    return object(("L%dCache"):format(level), mask, attributes, inner)
  end
  local function core(id)
    local index = ('os_index="%d"'):format(id)
    return cache(2, id + 1, cache(1, id + 1, object("Core", id + 1, index, object("PU", id + 1, index))))
  end
  local function socket(id, mask, cores)
    return object("Package", mask, ('os_index="%d"'):format(id), cache(3, mask, cores))
  end
  local sockets = levels.sockets == 2 and socket(0, 1, core(0)) .. socket(1, 2, core(1))
    or socket(0, 3, core(0) .. core(1))
  local allowed = 'os_index="0" allowed_cpuset="0x3" allowed_nodeset="0x1"'
  local machine = object("Machine", 3, allowed, object("NUMANode", 3, 'os_index="0"') .. sockets)
  made = made + 1
  return support.write(
    ("%s/machine%d.xml"):format(folder, made),
    '<?xml version="1.0" encoding="UTF-8"?>\n<topology version="2.0">\n' .. machine .. "</topology>\n"
  )
end

model.small = model.machine { { 32, 8 }, { 256, 8 }, { 2048, 16 } }

-- Plays a scene, and returns the counts of its region and the whole result.
function model.play(quantities, words, machine)
  local result = require("lupe").measure {
    quantities,
    run = { model.scenes, unpack(words) },
    machine = machine or model.small,
    markers = true,
    quiet = true,
  }
  assert(result.exit == 0, "the scene failed")
  return result.regions.scene.counts, result
end

return model
