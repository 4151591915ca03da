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
ip link add far netns $nodeb type veth peer name veth
ip address add 198.18.0.1/24 dev veth
ip link set veth up
ip link set lo up
nsenter -t $nodeb --net sh -c 'ip link set far name veth; ip address add 198.18.0.2/24 dev veth; ip link set veth up; ip link set lo up'
for _ in $(seq 100); do
    ip link show veth | grep -q "state UP" && nsenter -t $nodeb --net ip link show veth | grep -q "state UP" && break
    sleep 0.05
done
cat >"$folder/rsh" <<END
#!/bin/sh
while [ "\${1#-}" != "\$1" ]; do shift; done
[ "\$1" = nodeb ] || { echo "rsh: no host \$1" >&2; exit 255; }
shift
exec nsenter -t $nodeb --net --uts --mount taskset -c $cpus env -i PATH=/usr/bin:/bin HOME="$folder" sh -c "\$*"
END
chmod +x "$folder/rsh"
"$@"
