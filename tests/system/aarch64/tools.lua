-- What tests/system/arm_tools.lua runs inside the emulated machine: these lines, in a shell.
local case = dofile "/case.lua"

for name, line in pairs {
  exact = "lupe perfctr -g FLOPS_DP --source exact /loop 1",
  prompt_under_exact = "lupe --source exact -e 'print(1)'",
  profile = "lupe profile /loop 1",
  model = "lupe perfctr -g L2 --source model /loop 1",
  diagnose = "lupe diagnose /loop 1",
  topology = "lupe topology --json",
  drawings = "lupe topology -g && lupe topology -o /tmp/t.svg && /lupe/lib/lupe/likwid/bin/likwid-topology -c -g",
  doctor = "lupe doctor",
  report = "lupe perfctr -g OS -C 0,1 -m -o /tmp/r.json /marked && lupe report /tmp/r.json",
  pin = "lupe pin -c 1 grep Cpus_allowed_list /proc/self/status",
  tree = "lupe tree sh -c '/loop 1 & /loop 2; wait'",
  compare = "lupe compare -q -r 3 '/loop 1' '/loop 2'",
  bench = "lupe bench -q triad_neon_fma --size 16KiB -i 100",
  snippet = "lupe bench -e 'mul x0, x0, x1'",
  roofline = "lupe roofline -q -s 2ms -C 0",
  memsweeper = "lupe memsweeper -q --limit 16MiB",
  events = "lupe perfctr -e",
  prompt = "echo 'return 6 * 7' | lupe",
  luajit = [[LUA_PATH='/lupe/share/lua/5.1/?.lua;/lupe/share/lua/5.1/?/init.lua' \
    LUA_CPATH='/lupe/lib/lua/5.1/?.so' luajit -e 'print(#require("lupe").cpus "N" .. " CPUs")']],
  likwid = "/lupe/lib/lupe/likwid/bin/likwid-perfctr -C 0 -g BRANCH /loop 1",
  manuals = "lupe /manuals.lua /tmp && cat /tmp/lupe-perfctr.1",
  matrix = "/lupe/share/lupe/examples/matrix/matrix -k 1 -n 50",
} do
  case(name, { "-c", line }, { "sh" })
end
print "FINISHED"
