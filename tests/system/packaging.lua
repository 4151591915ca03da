-- Lupe as users get it: from a clone, as a package, as an environment module, and on a fresh Debian.
local support = require "support"

local MINUTES = 60
local MAIN_JOB = "lupe perfctr -g FLOPS_DP --source exact %s/share/lupe/examples/matrix/matrix -k 1 -n 50"

-- Runs a bash script, which must succeed, and returns its output.
local function script(text, through)
  local argv = { unpack(through or {}) }
  table.move({ "bash", "-ec", "unset MAKEFLAGS; " .. text }, 1, 3, #argv + 1, argv)
  local run = support.run(argv, { timeout = 20 * MINUTES })
  assert.equal(0, run.status, run.out:sub(-3000) .. run.err:sub(-3000))
  return run.out, run.err
end

-- clang's code for the sample's own report has one addition.
local function expect_flops(output)
  assert(({ ["250000"] = true, ["250001"] = true })[output:match "\nflops_dp +exact +(%d+)" or ""], output)
end

-- A repository that anyone may clone.
local repository = support.folder() .. "/lupe.git"
script(("git clone -q --bare --no-local . %s; chmod -R a+rX %s"):format(repository, repository))

describe("a clone, built with clang and installed in a home folder", function()
  local home, user = support.folder(), support.ordinary_user()
  local function as_user(text) return script(("export HOME=%s; cd; %s"):format(home, text), user) end
  local tree = home .. "/.local"

  lazy_setup(function()
    local _, warnings = as_user(([[git config --global safe.directory '*'; git clone -q file://%s source
      make -s -j2 -C source CC=clang install PREFIX=%s; rm -rf source]]):format(repository, tree))
    assert.equal("", warnings)
  end)

  it("does the main job", function() expect_flops(as_user(tree .. "/bin/" .. MAIN_JOB:format(tree))) end)

  it("loads as an environment module, with or without LIKWID's names", function()
    local start = (". /usr/share/lmod/lmod/init/bash; module use %s/share/lupe/modulefiles; "):format(tree)
    expect_flops(as_user(start .. "module load lupe; " .. MAIN_JOB:format "$LUPE_ROOT"))
    local names = "command -v likwid-pin; "
    assert.equal(
      ("/usr/bin/likwid-pin\n%s/lib/lupe/likwid/bin/likwid-pin\n/usr/bin/likwid-pin\n"):format(tree),
      (
        as_user(
          start
            .. "module load lupe; "
            .. names
            .. "module load lupe-likwid; "
            .. names
            .. "module purge; "
            .. names
        )
      )
    )
  end)

  for shell, start in pairs {
    ["bash --norc"] = ". /usr/share/bash-completion/bash_completion",
    ["zsh -f"] = "fpath+=(~/.local/share/zsh/site-functions); autoload -U compinit; compinit -u",
  } do
    it("completes a command line in " .. shell, function()
      local screen = as_user(([[
        export PATH=%s/bin:$PATH; touch only-file.json
        tmux() { command tmux -S ~/socket "$@"; }
        trap 'tmux kill-server' EXIT
        SHELL=/bin/sh tmux new-session -d -x 150 '%s'
        tmux send-keys '%s' Enter; sleep 2
        for word in 'lupe perfc' --nativ '-g FLOPS_D' '-o only' whoam; do
          tmux send-keys -l -- "$word"; tmux send-keys Tab; sleep 1
        done
        tmux capture-pane -p]]):format(tree, shell, start))
      support.contains(screen, "lupe perfctr --native-time -g FLOPS_DP -o only-file.json whoami")
    end)
  end
end)

describe("a fresh Debian", function()
  local root = support.folder() .. "/root"
  local function inside(user, text)
    support.write(root .. "/tmp/script", text)
    local enter =
      [[mount --rbind ROOT ROOT; cd ROOT; for folder in proc sys dev; do mount --rbind /$folder $folder; done
      pivot_root . mnt; umount -l /mnt; exec env -i TERM=dumb /usr/sbin/runuser -l USER -c 'bash -e /tmp/script']]
    return script(enter:gsub("ROOT", root):gsub("USER", user), { "unshare", "--mount" })
  end
  local is_root = support.run({ "id", "-u" }).out == "0\n"

  lazy_setup(function()
    if not is_root then return end
    script(([[. /etc/os-release
      debootstrap --variant=minbase --include=sudo,make,git $VERSION_CODENAME ROOT
      cp /etc/hosts ROOT/etc; cp -R %s ROOT/srv/lupe.git]]):gsub("ROOT", root):format(repository))
    inside(
      "root",
      [[useradd -m -s /bin/bash user; echo 'user ALL=NOPASSWD: ALL' >/etc/sudoers.d/user
      chown -R user /srv/lupe.git]]
    )
  end)
  before_each(function()
    if not is_root then pending "only root can make and enter a root folder" end
  end)

  it(
    "builds without root against libraries in the user's own prefix",
    function()
      expect_flops(inside("user", [[
      sudo apt-get install -y -qq --no-install-recommends gcc libc6-dev pkgconf
      git clone -q file:///srv/lupe.git prefixed; mkdir packages; cd packages
      wanted=$(make -s -C ~/prefixed --eval 'show: ; @echo $(BUILD_PACKAGES)' show 2>/dev/null)
      apt-get download -qq $(apt-get install -s --no-install-recommends $wanted | awk '/^Inst/ { print $2 }')
      for package in *.deb; do dpkg-deb -x $package ~/own; done
      arch=$(gcc -print-multiarch); own=~/own/usr; libraries=$own/lib/$arch
      cp -a ~/own/lib/$arch/* $libraries
      find $libraries -lname '/*' -printf '%p %l\n' | while read -r link target; do
        [ ! -e ~/own$target ] || ln -sf ~/own$target $link; done
      sed -i "s,/usr,$own," $libraries/pkgconfig/*.pc
      PATH=$own/bin:$PATH PKG_CONFIG_PATH=$libraries/pkgconfig LD_LIBRARY_PATH=$libraries \
        LUA_PATH="$own/share/luajit-2.1.0-beta3/?.lua;;" CPPFLAGS=-isystem$own/include/$arch \
        make -s -j2 -C ~/prefixed install PREFIX=~/.local
      ~/.local/bin/lupe topology; ~/.local/bin/]] .. MAIN_JOB:format "~/.local"))
    end
  )

  it("takes the package beside Debian's likwid", function()
    script(("make -s deb; cp build/lupe_*.deb %s/tmp/lupe.deb"):format(root))
    inside("root", "apt-get install -y -qq --no-install-recommends /tmp/lupe.deb likwid luajit")
    expect_flops(inside("user", MAIN_JOB:format "/usr"))
    assert.equal("/usr\n", (inside("user", [[luajit -e 'print(require("lupe").paths.prefix)']])))
    assert.equal(
      "",
      (inside("root", "apt-get purge -y -qq --autoremove lupe likwid luajit >&2; find /usr -name '*lupe*'"))
    )
  end)

  it("needs nothing but the README's two commands", function()
    local output, notices = inside("user", "git clone -q file:///srv/lupe.git; cd lupe; make demo")
    support.contains(notices, "Installing with sudo:")
    assert(output:find "\nDP %[MFLOP/s%] +[1-9]", output)
    assert(inside("user", "cd lupe; make test"):find "\n%d+ passed, 0 failed")
  end)
end)
