#!/bin/sh
# Runs a command beside a Slurm of its own, whose daemons listen on the loopback device of a private network.
# Call it under `unshare --net --uts --mount --pid --fork --mount-proc`, so that no daemon outlives it.
# Usage: mpi_slurm.sh FOLDER COMMAND...
set -eu
folder=$1
shift
printf '127.0.0.1 localhost\n127.0.0.1 node\n' >"$folder/etc-hosts"
mount --bind "$folder/etc-hosts" /etc/hosts
hostname node
ip link set lo up
ip address add 127.0.0.2/8 dev lo # getaddrinfo finds no IPv4 with the first address alone
mkdir -p "$folder/state" "$folder/spool"
export SLURM_CONF="$folder/slurm.conf"
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=node(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log
KillWait=600
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
$(slurmd -C | head -n 1 | sed 's/ RealMemory=.*//') NodeAddr=127.0.0.1
PartitionName=all Nodes=node Default=YES
END
[ -e "$folder/munge.key" ] || (umask 077 && head -c 128 /dev/urandom >"$folder/munge.key")
munged --force --key-file="$folder/munge.key" --socket="$folder/munge.socket" --pid-file="$folder/munged.pid" \
    --log-file="$folder/munged.log" --seed-file="$folder/munged.seed" 2>"$folder/munged.err"
slurmctld -c
slurmd
trap 'kill $(cat "$folder"/slurmd.pid "$folder"/slurmctld.pid "$folder"/munged.pid)' EXIT
for _ in $(seq 100); do [ "$(sinfo -h -o %t)" = idle ] && break || sleep 0.1; done
"$@"
