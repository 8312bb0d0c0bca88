#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# A leaf-spine pod in four processes, with links between them that fail.
# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "$0")/../dataplane/processes.sh"

# launch_all ARGUMENT...
launch_all() {
	local pod=$CONFIGS/balance-processes.json

	launch leaf0 "$pod" --node 'leaf0,gpu[0-1]' "$@"
	launch leaf1 "$pod" --node 'leaf1,gpu[2-3]' "$@"
	launch spine0 "$pod" --node spine0 "$@"
	launch spine1 "$pod" --node spine1 "$@"
}

# all_end STATUS
all_end() {
	finish leaf0 "$1"
	finish leaf1 "$1"
	finish spine0 "$1"
	finish spine1 "$1"
}

launch_all --set policy=global
all_end 0
flawless leaf0.json
flawless leaf1.json
holds spine0.json '.switches[0].forwarded > 0'
holds spine1.json '.switches[0].forwarded > 0'

# The run starts without a link that is down at time 0, and spine0 hears of leaf1 by way of leaf0.
launch_all --set 'faults=[{"at": 0, "link": "leaf1:spine0", "do": "down"}]' --set workloads.0.start=200ms
all_end 0
flawless leaf0.json
holds spine0.json '.switches[0].forwarded == 0'

# A link fails, and is back in use when the workload starts.
launch_all --set 'workloads=[{"type": "write", "bytes": "1MiB", "start": "1200ms"}]' --set 'faults=[
	{"at": "100ms", "link": "leaf1:spine0", "do": "down"},
	{"at": "500ms", "link": "leaf1:spine0", "do": "up"}]'
all_end 0
flawless leaf0.json
holds leaf1.json '[.events[].event] | index("link-down") < index("link-up")'
holds leaf0.json '[.events[] | select(.event == "converged")] | length >= 2'
holds spine0.json '.switches[0].forwarded > 0'

# leaf1 is cut off for good. Every process ends by itself, and says who was lost.
launch_all --set workloads.0.start=500ms \
	--set 'faults=[{"at": "100ms", "link": "leaf1:spine[0-1]", "do": "down"}]'
all_end 1
holds leaf0.json '.error == null and (.workloads[0] | .failed > 0 and .corrupt == 0)'
says leaf0.err gpu2

# gpu0 is cut off from the start. Its workload begins when it has been heard of.
star late.json
for node in sw0 gpu0 gpu1; do
	start "$node" late.json --set 'faults=[
		{"at": 0, "link": "gpu0:sw0", "do": "down"}, {"at": "100ms", "link": "gpu0:sw0", "do": "up"}]'
done
completed gpu0 1048576
completed gpu1 1048576
finish sw0

# A switch of two cores restarts in its process, and another crashes for good in its own.
launch_all --set 'workloads=[{"type": "write", "window": 8}]' --duration 400ms \
	--set 'switches=[{"name": "leaf[0-1]"}, {"name": "spine0", "cores": 2}, {"name": "spine1"}]' \
	--set 'faults=[{"at": "50ms", "node": "spine0", "do": "restart"},
		{"at": "300ms", "node": "spine1", "do": "crash"}]'
all_end 0
flawless leaf0.json
flawless leaf1.json
holds spine0.json '[.events[].event] | index("restart") < index("link-up")'
