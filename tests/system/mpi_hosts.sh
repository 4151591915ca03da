#!/bin/sh
# Runs a command on the first of two hosts, which are namespaces joined by a veth pair and by nothing else.
# Call it under `unshare --net --uts --mount`. Usage: mpi_hosts.sh FOLDER CPUS_OF_NODEB COMMAND...
# The hosts see different files in the current folder. FOLDER/rsh stands in for ssh.
set -eu
folder=$1 cpus=$2
shift 2
printf '127.0.0.1 localhost\n198.18.0.1 nodea\n198.18.0.2 nodeb\n' >"$folder/etc-hosts"
mount --bind "$folder/etc-hosts" /etc/hosts
hostname nodea
mount -t sysfs none /sys # UCX looks there for network devices
unshare --net --uts --mount sh -c 'hostname nodeb; mount -t tmpfs none "$PWD"; mount -t tmpfs none /dev/shm
    mount -t sysfs none /sys; touch "$0/ready"; exec sleep 120' "$folder" &
nodeb=$!
trap 'kill $nodeb' EXIT
for _ in $(seq 200); do [ -e "$folder/ready" ] || sleep 0.05; done
rm "$folder/ready"
ip link add near type veth peer name far netns $nodeb
ip address add 198.18.0.1/24 dev near
ip link set near up
ip link set lo up
nsenter -t $nodeb --net sh -c 'ip address add 198.18.0.2/24 dev far; ip link set far up; ip link set lo up'
cat >"$folder/rsh" <<END
#!/bin/sh
while [ "\${1#-}" != "\$1" ]; do shift; done
[ "\$1" = nodeb ] || { echo "rsh: no host \$1" >&2; exit 255; }
shift
exec nsenter -t $nodeb --net --uts --mount taskset -c $cpus env -i PATH=/usr/bin:/bin HOME="$folder" sh -c "\$*"
END
chmod +x "$folder/rsh"
"$@"
