#!/bin/busybox sh
# The init of numa.lua's machine. Each case prints its name, and then its output.
/bin/busybox --install -s /bin
export PATH=/lupe/bin:/bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 none /sys/fs/cgroup
echo '+memory +cpuset +cpu' >/sys/fs/cgroup/cgroup.subtree_control
exec 3</dev/nvme0n1 # a disk's page cache lasts while it is open

case_() {
    printf '\n== %s\n' "$1"
    shift
    "$@" 2>/tmp/err || cat /tmp/err
}
as_user() { /usr/bin/setpriv --reuid=65534 --regid=65534 --clear-groups "$@"; }
in_job() { sh -c 'echo $$ >/sys/fs/cgroup/job/cgroup.procs && exec "$@"' sh "$@"; }
fill() { lupe pin -c "$1" -m dd if=/dev/nvme0n1 of=/dev/null bs=1M skip="$2" count="$3" 2>/dev/null; }
policy() { as_user lupe pin "$@" head -1 /proc/self/numa_maps; }

case_ topology as_user lupe topology --json
case_ interleave policy -c S:scatter:2 -i
case_ bind policy -c S1:0 -m
case_ placement as_user lupe pin -c S:scatter:4 --json -o /tmp/threads.json /lupe/tests/programs/where_gomp_static
case_ report cat /tmp/threads.json
case_ doctor as_user lupe doctor --json counters

fill S0:0 0 500
fill S0:0 0 500 # the second reading makes it active
fill S1:0 1000 300
case_ user_sweep as_user lupe memsweeper -c 0 --json
case_ after_user_sweep lupe memsweeper -n --json
case_ root_sweep lupe memsweeper --json

echo never >/sys/kernel/mm/transparent_hugepage/enabled
mkdir /sys/fs/cgroup/job
echo 300M >/sys/fs/cgroup/job/memory.max
echo 2-3 >/sys/fs/cgroup/job/cpuset.cpus
echo 1 >/sys/fs/cgroup/job/cpuset.mems
echo '50000 100000' >/sys/fs/cgroup/job/cpu.max
case_ job_topology in_job lupe topology --json
echo max >/sys/fs/cgroup/job/cpu.max
case_ job_other_node in_job lupe memsweeper -c 0
in_job dd if=/dev/nvme0n1 of=/dev/null bs=1M count=280 2>/dev/null
case_ job_sweep in_job lupe memsweeper --json

# A neighbour in the same group takes most of the limit while the sweep runs.
in_job dd if=/dev/nvme0n1 of=/dev/null bs=1M count=280 2>/dev/null
in_job lupe -e 'local ffi = require "ffi" held = ffi.new("char[?]", 250 * 2 ^ 20) lupe.command.idle(1)' &
case_ crowded_sweep in_job lupe memsweeper --json
wait

fill S1:0 1000 400
lupe pin -c S1:1 -m lupe -e 'local ffi = require "ffi" lupe.command.idle(0.5) held = ffi.new("char[?]", 600 * 2 ^ 20)' &
case_ crowded_node as_user lupe memsweeper -c 1 --json
wait

echo y >/sys/kernel/mm/lru_gen/enabled # the kernel's other way to choose what it reclaims
fill S1:0 1000 600
fill S1:0 1000 600
case_ pin_sweep as_user lupe pin -q -S -c S1:0 lupe memsweeper -n -c 1 --json
case_ kills grep oom_kill /proc/vmstat

lupe gentopocfg -o /tmp/saved.xml >/dev/null
export LUPE_TOPOLOGY=/tmp/saved.xml
case_ saved_in_job in_job lupe topology --json
echo 0 >/sys/devices/system/cpu/cpu1/online
case_ offline lupe topology --json
case_ end true
poweroff -f
