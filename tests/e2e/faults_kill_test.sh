#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Processes are killed in the middle of a run, and started again.
# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "$0")/../dataplane/processes.sh"

cat >pod.json <<-END
	{"switches": [{"name": "sw[0-1]"}], "accelerators": [{"name": "gpu[0-1]"}],
	 "links": [{"from": "gpu[0-1]", "to": "sw[0-1]"}],
	 "workloads": [{"type": "all-reduce", "count": 4096, "repeat": 1000000000},
	               {"type": "write", "address": "1MiB", "span": "64KiB", "window": 2}]}
END

# begin NODE: starts its process, with a socket for questions.
begin() { start "$1" pod.json --control "$1.sock"; }

# counter NODE NAME: of that node, so far.
counter() {
	"$FLITWAY" ctl --control "$1.sock" --json nodes 2>/dev/null |
		jq "[.nodes[] | select(.name == \"$1\") | .$2] | add // 0"
}

has_passed() { (($(counter "$1" "$2") + 0 > $3)); }

# reduces SWITCH: waits until it has done more collectives.
reduces() {
	eventually "$1 to reduce" has_passed "$1" collectives $(($(counter "$1" collectives) + 20))
}

for node in sw0 sw1 gpu0 gpu1; do begin $node; done
eventually "traffic" has_passed gpu0 served 1000

# Each switch dies in turn, so the second death is survived only if the first switch is back.
for pair in "sw0 sw1" "sw1 sw0"; do
	read -r victim other <<<"$pair"
	stop "$victim" KILL 137
	reduces "$other"
	begin "$victim"
	eventually "$victim to forward" has_passed "$victim" forwarded 20
done
kill -INT "${pid_of[gpu0]}" "${pid_of[gpu1]}"
for node in gpu0 gpu1; do
	finish $node
	flawless $node.json
	holds $node.json '[.events[] | select(.event == "link-up")] | length >= 2'
done
echo "the longest all-reduce took $(jq -s 'map(.workloads[0].latency_us.max) | max' gpu?.json) us"
for node in sw0 sw1; do
	kill -INT "${pid_of[$node]}" 2>/dev/null || true
	finish $node
done

# An accelerator comes back under its ID, while one plane is dead.
jq '.workloads |= [.[1]]' pod.json >writes.json
mv writes.json pod.json
for node in sw0 sw1 gpu0 gpu1; do begin $node; done
eventually "traffic" has_passed gpu1 served 1000
stop sw0 KILL 137
stop gpu1 KILL 137
begin gpu1
eventually "gpu1 to be written to" has_passed gpu1 served 1000
eventually "gpu1 to write" has_passed gpu0 served $(($(counter gpu0 served) + 1000))
kill -INT "${pid_of[gpu0]}"
finish gpu0 1
holds gpu0.json '.error == null and (.workloads[0] | .failed > 0 and .corrupt + .duplicated + .reordered == 0)'
kill -INT "${pid_of[gpu1]}"
eventually "gpu1 to end" has_ended gpu1
holds gpu1.json '.workloads[0] | .completed > 0 and .corrupt + .duplicated + .reordered == 0'
