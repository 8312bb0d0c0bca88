#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Collectives between processes: agreement, disagreement, death and Ctrl-C.
# shellcheck source=tests/e2e/collectives.sh
source "$(dirname "$0")/collectives.sh"

# both ARGUMENTS...: the switch and gpu2 each have a process, and "rest" has the others.
both() {
	start sw0 pod.json
	launch rest pod.json --node 'gpu[0,1,3]'
	start gpu2 pod.json "$@"
}

for rank in 0 1 2 3; do int32 "$rank" 10 >"in$rank"; done
pod '{"type": "reduce", "dtype": "int32", "input": "in{rank}", "output": "sum{rank}"}'
both --set workloads.0.root=2
finish rest 1
finish gpu2 1
finish sw0
says rest.err "rank 2 (gpu2)" root
absent sum0
absent sum2
both
completed rest 8
completed gpu2 8
finish sw0
has sum0 6 40

for algorithm in switch ring; do
	endless="{\"type\": \"all-reduce\", \"algorithm\": \"$algorithm\", \"count\": 100000, \"repeat\": 1000000000,
		\"timeout\": \"2s\"}"

	# One member's stop ends it for all, and is no failure.
	pod "$endless"
	both --duration 200ms
	finish gpu2
	finish rest
	finish sw0
	holds rest.json '.workloads[0] | .ok and (.finished | not) and .corrupt == 0'

	pod "$endless" '"faults": [{"at": "100ms", "node": "gpu2", "do": "crash"}]'
	exits 1 run pod.json --json --set links.0.timeout=300ms --set workloads.0.timeout=500ms
	says err gpu2
	holds out '.switches[0].engine_bytes_in_use == 0 and any(.events[]; .event == "crash")'
done

# The other group outlives the loss of gpu2, until Ctrl-C.
forever='"type": "all-reduce", "count": 100000, "repeat": 1000000000'
pod "{$forever}, {$forever, \"members\": \"gpu[0,1,3]\"}"
sed -i 's/"to": "sw0"/&, "timeout": "500ms"/' pod.json
both
sleep 0.5
stop gpu2 KILL 137
sleep 1.5
stop rest INT 1
finish sw0 1
holds rest.json '.workloads | (.[0].error | contains("gpu2")) and .[1].ok and .[1].completed > 0'
holds sw0.json '.switches[0].engine_bytes_in_use == 0'

exits 0 bench all-reduce -b 4K -e 8K -n 2 --ranks 2 --json
holds out '.["all-reduce"] | .value > 0 and .baseline_value > 0'
exits 0 bench reduce --runs 1 --duration 1ms --json
holds out '.reduce.ratio > 0 and .["reduce/bf16"].ratio > 0'
