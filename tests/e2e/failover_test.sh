#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# One of two switches is killed or stopped, on each kind of port. The links' timeout is longer than
# the test, so only a lost signal or a suspicion can move the traffic. It prints each pause.
if [[ ${1:-} != inside ]]; then
	unshare --net ip link add type veth 2>/dev/null || exit 77
	exec unshare --net bash "$0" inside
fi
# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "$0")/../dataplane/processes.sh"

# link KIND ACCELERATOR SWITCH
link() {
	local ports=
	case $1 in
	memif) ports="\"ports\": {\"$2\": \"memif:$PWD/$2$3\", \"$3\": \"memif:$PWD/$2$3\"}" ;;
	veth) ports="\"ports\": {\"$2\": \"$2$3\", \"$3\": \"$3$2\"}" ;;
	esac
	echo "{\"from\": \"$2\", \"to\": \"$3\", \"timeout\": \"10min\", $ports},"
}

# counter NODE NAME: of that node, so far.
counter() {
	"$FLITWAY" ctl --control "$1.sock" --json nodes 2>/dev/null |
		jq "[.nodes[] | select(.name == \"$1\") | .$2] | add // 0"
}

has_passed() { (($(counter "$1" "$2") + 0 > $3)); }

# grows NODE NAME
grows() { eventually "$2 at $1" has_passed "$1" "$2" $(($(counter "$1" "$2") + 100)); }

# fail_over KIND SIGNAL
fail_over() {
	local victim=sw0 other=sw1 node
	cat >pod.json <<-END
		{"switches": [{"name": "sw[0-1]"}], "accelerators": [{"name": "gpu[0-1]"}],
		 "links": [$(for node in gpu{0,1}\ sw{0,1}; do link "$1" "${node% *}" "${node#* }"; done)],
		 "workloads": [{"type": "all-reduce", "count": 64, "repeat": 1000000000},
		               {"type": "write", "address": "1MiB", "window": 32}]}
	END
	for node in sw0 sw1; do start $node pod.json --control $node.sock; done
	launch gpus pod.json --node 'gpu[0-1]' --control gpus.sock
	grows sw0 forwarded
	grows sw1 forwarded
	# The one that reduces is the one to lose.
	(($(counter sw0 collectives) >= $(counter sw1 collectives))) || victim=sw1 other=sw0
	kill "-$2" "${pid_of[$victim]}"
	grows $other collectives
	grows $other forwarded
	if [[ $2 == STOP ]]; then
		kill -CONT "${pid_of[$victim]}"
	else
		wait "${pid_of[$victim]}" 2>/dev/null || true
		start $victim pod.json --control $victim.sock
	fi
	grows $victim forwarded
	kill -INT "${pid_of[gpus]}"
	finish gpus
	flawless gpus.json
	echo "$1, SIG$2: the longest wait was $(jq '[.workloads[].latency_us.max] | max / 1000 | round' gpus.json) ms"
	kill -KILL "${pid_of[sw0]}" "${pid_of[sw1]}" 2>/dev/null || true
	wait "${pid_of[sw0]}" "${pid_of[sw1]}" 2>/dev/null || true
}

for pair in gpu{0,1}\ sw{0,1}; do
	ip link add name "${pair// /}" mtu 9000 up type veth peer name "${pair#* }${pair% *}" mtu 9000
	ip link set "${pair#* }${pair% *}" up
done
for kind in shared memif veth; do fail_over $kind KILL; done
fail_over shared STOP
