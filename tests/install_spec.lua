-- `make install` and what it ships. tests/system/packaging.lua has the package and the builds from a clone.
local lfs = require "lfs"
local support = require "support"

local function make(...)
  local run = support.run { "sh", "-c", 'umask 077; unset MAKEFLAGS; exec make -s "$@"', "sh", ... }
  assert.equal(0, run.status, run.err)
end

local function found(folder, ...) return support.run({ "find", folder, ... }).out end

describe("an installed tree", function()
  local root = support.folder() .. "/staged here"
  local tree = root .. "/opt/lupe"
  local function install() make("install", "DESTDIR=" .. root, "PREFIX=/opt/lupe") end
  lazy_setup(install)

  it("is readable by all, whatever the umask, and has no link that leaves it", function()
    assert.equal("", found(tree, "!", "-type", "l", "(", "!", "-perm", "-o+r", "-o", "-perm", "/go+w", ")"))
    assert.equal("", found(tree, "-lname", "/*", "-o", "-xtype", "l"))
  end)

  it("runs an edited module, whatever the times of its files", function()
    local module = tree .. "/share/lua/5.1/lupe/text.lua"
    local original = support.read(module)
    finally(function() support.write(module, original) end)
    support.write(module, (original:gsub('"KiB"', '"Kib"')))
    support.run { "find", tree, "-name", "text.*", "-exec", "touch", "-d", "2020-01-01", "{}", "+" }
    assert.equal("2 Kib\n", (support.lua("print(lupe.text.bytes(2048))", { tree = tree })))
  end)

  it("does the main job for an ordinary user after it is moved", function()
    local moved = support.folder() .. "/moved"
    assert(os.rename(tree, moved))
    finally(function() os.rename(moved, tree) end)
    local matrix = moved .. "/share/lupe/examples/matrix/matrix"
    local run = support.lupe(
      { "perfctr", "-g", "FLOPS_DP", "--source", "exact", matrix, "-k", "1", "-n", "50" },
      { through = (support.ordinary_user()), tree = moved, cwd = "/" }
    )
    assert.equal("250000", run.out:match "\nflops_dp +exact +(%d+)", run.err)
  end)

  it(
    "has a man page for each tool, with its options and examples, that roff reads without a warning",
    function()
      for file in lfs.dir "apps" do
        local name = file:match "^(.*)%.lua$"
        if name then
          local page = ("%s/share/man/man1/lupe-%s.1"):format(tree, name)
          local run = support.run { "groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=500n", page }
          assert.equal("", run.err, name)
          local tool = require("lupe.tools").load(name)
          for _, option in ipairs(require("lupe.options").listed(tool)) do
            support.contains(run.out, (option[1]:gsub(" ", ", ")))
          end
          support.contains(run.out, tool.examples[1][1])
        end
      end
    end
  )

  it("loses an older release's files on an upgrade, and on removal keeps only what is not Lupe's", function()
    local manifest = tree .. "/share/lupe/installed-files"
    support.write(tree .. "/share/lupe/apps/retired.lua", "")
    support.write(manifest, support.read(manifest) .. "share/lupe/apps/retired.lua\n")
    local own = support.write(tree .. "/share/lupe/groups/SITE.lua", "")
    install()
    assert.is_nil(support.read(tree .. "/share/lupe/apps/retired.lua"))
    make("uninstall", "DESTDIR=" .. root, "PREFIX=/opt/lupe")
    assert.equal(own .. "\n", found(tree, "!", "-type", "d"))
    assert.equal(tree .. "/share/lupe\n", found(tree, "-mindepth", "1", "-name", "lupe*"))
  end)
end)

it("a tilde that the shell has left in PREFIX is the home folder", function()
  local home = support.folder()
  local stale = home .. "/a b/bin/lupe"
  support.run { "mkdir", "-p", home .. "/a b/bin", home .. "/a b/share/lupe" }
  support.write(stale, "")
  support.write(home .. "/a b/share/lupe/installed-files", "bin/lupe\n")
  make("uninstall", "HOME=" .. home, "PREFIX=~/a b")
  assert.is_nil(support.read(stale))
end)

describe("completion in a shell", function()
  local function answer(...)
    local run = support.lupe { "-e", 'require "lupe.shell"(...)', "--", ... }
    return (run.out:gsub("\t[^\n]*", ""):gsub("\n$", ""):gsub("\n", ", "))
  end

  it("offers tools, options, groups and sources", function()
    assert.equal("words, perfctr, perfscope", answer "perf")
    assert.equal("words, --native-time", answer("perfctr", "-g", "OS", "--nat"))
    assert.equal("words, FLOPS_DP", answer("perfctr", "-C", "0", "-g", "FLOPS_D"))
    assert.equal("words, exact", answer("--source", "e"))
  end)

  it("leaves files and the measured command to the shell", function()
    assert.equal("files", answer("perfctr", "-o", ""))
    assert.equal("files", answer("perfctr", "-g", "./"))
    assert.equal("files", answer("script.lua", "-"))
    assert.equal("command 4", answer("pin", "-c", "0", ""))
    assert.equal("command 4", answer("pin", "-c", "0", "ls", "-"))
    assert.equal("command 3", answer("pin", "--", "ls"))
  end)
end)
