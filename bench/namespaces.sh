#!/bin/bash
# Runs a command on two ranks that share nothing but a TCP link, each in a network namespace with a host name of its
# own, and prints the bytes that crossed the link. It needs root and Open MPI.
#
#     bench/namespaces.sh build/release/bin/mercer train svc data.csv
set -euo pipefail

name=mercer$$
folder=$(mktemp -d)
trap 'ip netns delete $name-1; ip netns delete $name-2; rm -r "$folder"' EXIT
for side in 1 2; do ip netns add $name-$side; done
ip link add wire netns $name-1 type veth peer name wire netns $name-2
for side in 1 2; do
    ip -n $name-$side address add 192.0.2.$side/24 dev wire
    ip -n $name-$side link set wire up
    ip -n $name-$side link set lo up
done

# mpirun calls this in place of ssh, with a host and a command.
cat >"$folder/enter" <<END
#!/bin/sh
shift
exec ip netns exec $name-2 unshare --uts sh -c "hostname $name-2; \$*"
END
chmod +x "$folder/enter"

ip netns exec $name-1 mpirun --allow-run-as-root -n 2 --host 192.0.2.1,192.0.2.2 --bind-to none -x OMP_NUM_THREADS=1 \
    --mca plm_rsh_agent "$folder/enter" --mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include wire "$@"
for direction in tx rx; do
    echo "$direction: $(ip netns exec $name-1 cat /sys/class/net/wire/statistics/${direction}_bytes) bytes" >&2
done
