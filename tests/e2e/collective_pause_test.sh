#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# A loop of all-reduces in place outlives SIGSTOP of a rank and of its switch, for far longer than the
# links' timeout and the pod's lifetime. Where it may make a network namespace, it also does over veth.
if [[ ${1:-} != inside ]] && unshare --net ip link add type veth 2>/dev/null; then
	exec unshare --net bash "$0" inside
fi
# shellcheck source=tests/e2e/loop_ranks.sh
source "$(dirname "$0")/loop_ranks.sh"

seconds=0.7 timeout=150ms
if sweeping; then seconds=30 timeout=2s; fi

# outlast KEYS0 KEYS1 [ring]
outlast() {
	local node

	star pod.json "\"timeout\": \"$timeout\", $1" "\"timeout\": \"$timeout\", $2" ''
	start sw0 pod.json --serve
	for node in gpu0 gpu1; do run_rank "$node" "${@:3}"; done
	for node in gpu0 gpu1; do eventually "a step of $node" has_lines "$node" 1; done
	for node in gpu1 sw0; do
		kill -STOP "${pid_of[$node]}"
		sleep "$seconds"
		kill -CONT "${pid_of[$node]}"
		ask gpu1
		holds last '.failures == 0'
		ask gpu0
		holds last ".failures == 0 and .longest_pause_ms > 900 * $seconds"
	done
	stop gpu1 TERM
	finish gpu0
	stop sw0 INT
	holds sw0.json '.switches[0].engine_bytes_in_use == 0'
}

outlast '' ''
outlast '' '' ring
[[ ${1:-} == inside ]] || exit 0

for node in gpu0 gpu1; do
	ip link add "to-$node" type veth peer name "from-$node"
	ip link set "to-$node" up
	ip link set "from-$node" up
done
outlast "$(ports gpu0 from-gpu0 to-gpu0)" "$(ports gpu1 from-gpu1 to-gpu1)"
outlast "$(ports gpu0 from-gpu0 to-gpu0)" "$(ports gpu1 from-gpu1 to-gpu1)" ring
