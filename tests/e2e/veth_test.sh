#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Links over kernel interfaces, in network namespaces that end with the test.
if [[ ${1:-} != inside ]]; then
	unshare --net ip link add type veth 2>/dev/null || exit 77
	exec unshare --net bash "$0" inside
fi
# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "$0")/../dataplane/processes.sh"

# Each accelerator's namespace lasts as long as a process of this test. The switch is in ours.
for node in gpu0 gpu1; do
	unshare --net tail --pid=$$ -f /dev/null &
	holder=$!
	eventually "a namespace" grep -q tail /proc/$holder/comm
	launcher_of[$node]="nsenter --target $holder --net"
	ip link add "to-$node" type veth peer name uplink netns $holder
done

set_mtu() {
	for node in gpu0 gpu1; do
		ip link set "to-$node" mtu "$1" up
		${launcher_of[$node]} ip link set uplink mtu "$1" up
	done
}

# The largest frame in a capture.
longest_frame() {
	local offset=24 length longest=0

	for _ in {1..200}; do
		length=$(od -An -tu4 -j $((offset + 8)) -N4 "$1" 2>/dev/null) || break
		longest=$((length > longest ? length : longest))
		offset=$((offset + 16 + length))
	done
	echo $((longest))
}

star pod.json "$(ports gpu0 uplink to-gpu0)" "$(ports gpu1 uplink to-gpu1)"
refused pod.json --node sw0 saying "to-gpu0" "is down"

set_mtu 1500
three_processes pod.json sw0 gpu0 gpu1
refused pod.json --node sw0 --set links.1.mtu=9000 saying "link gpu1:sw0" "MTU is 1500" "mtu is 9000"

set_mtu 9000
start gpu1 pod.json
start gpu0 pod.json --capture captures
start sw0 pod.json
completed gpu0 1048576
completed gpu1 1048576
finish sw0
(($(longest_frame captures/gpu0_sw0.pcap) == 32 + 14 * 640)) || fail "no frame had 14 flits"

# Shared memory reaches across namespaces through a directory.
star memory.pod
FLITWAY_SOCKETS=$PWD three_processes memory.pod gpu0 sw0 gpu1

# Two processes in one namespace, for which DPDK's driver picks the same fanout group: pid XOR
# ifindex. Both links share the pair, across the switch's two cores.
star shared.pod "$(ports gpu0 left right)" "$(ports gpu1 left right)"
for nodes in 'gpu[0-1]' sw0; do
	name=${nodes%%[[0]*}
	(
		eventually "the interfaces" test -e ready
		exec "$FLITWAY" run --json shared.pod --node "$nodes" --set switches.0.cores=2
	) >"$name.json" 2>"$name.err" &
	pid_of[$name]=$!
done
ip link add left index $((pid_of[gpu] | 1 << 24)) up type veth peer name right index $((pid_of[sw] | 1 << 24))
ip link set right up
touch ready
completed gpu 2097152
finish sw

# A device with two queues gives one to each of the switch's cores. This driver cannot steer, so
# half the frames come to the wrong one.
queues='net_af_packet0,iface=right,qpairs=2'
star queues.pod "$(ports gpu0 left "$queues")" "$(ports gpu1 left "$queues")"
launch gpu queues.pod --node 'gpu[0-1]' --set links.0.mtu=1500 --set links.1.mtu=1500
start sw0 queues.pod --set switches.0.cores=2
completed gpu 2097152
finish sw0

as_nobody refused
refused shared.pod --node sw0 saying "no permission" "CAP_NET_RAW"
if may_use root; then
	launcher_of[refused]=${launcher_of[refused]/setpriv/setpriv --inh-caps +net_raw --ambient-caps +net_raw}
	refused shared.pod --node sw0 saying "no permission" "CAP_NET_ADMIN"
fi
