#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Collective workloads in virtual time: sizes, speed, crashes, stops and the examples.
# shellcheck source=tests/e2e/collectives.sh
source "$(dirname "$0")/collectives.sh"

# workloads FILTER: pod.json with the workloads that a jq filter yields, each after the one before.
workloads() {
	pod "$(jq -nc "[$1] | to_entries[] | .value + {name: \"w\(.key)\"} +
		if .key > 0 then {after: \"w\(.key - 1)\"} else {} end" | paste -sd,)"
}

workloads '{type: ("all-reduce", "reduce", "reduce-scatter", "all-gather", "broadcast", "all-to-all",
	"barrier"), algorithm: ("switch", "ring"), count: (0, 1, 3, 65, 5000), in_place: (true, false),
	members: ("gpu[3,0,2,1]", "gpu2"), warmup: 1, repeat: 2}'
exits 0 sim pod.json --json
flawless out
holds out '.workloads | all(.completed == 2 and .finished)'

# The inputs that ranks make themselves give exact results, even when each step rounds.
workloads '{type: "all-reduce", algorithm: ("switch", "ring"), rounding: ("nearest", "stochastic"),
	dtype: ("int8", "uint64", "fp8e4m3", "fp8e5m2", "bf16", "fp16", "fp32", "fp64"), count: 2100,
	op: ("sum", "prod", "min", "max", "avg", "and", "or", "xor")} |
	select((.dtype | contains("int")) or (.op | IN("and", "or", "xor") | not))'
exits 0 sim pod.json --json --set 'accelerators.0.name=gpu[0-6]' --set 'links.0.from=gpu[0-6]'
flawless out
holds out '.workloads | all(.verified == 7 * 2100)'

# A wrong result shows: here a write lands in the output while the collective runs.
echo '{"command": "Write", "src": 0, "dst": 1, "address": "0x100000", "length": 256}' >stray.jsonl
pod '{"type": "all-reduce", "count": 262144, "address": 0}, {"type": "trace", "file": "stray.jsonl", "start": "30us"}'
exits 1 sim pod.json --json
holds out '.workloads[0] | .corrupt == 64 and (.ok | not)'

# More at once than a member has room for.
pod "$(jq -nc 'range(40) | {type: "all-reduce", count: (1 + . * 100), repeat: 3}' | paste -sd,)"
exits 0 sim pod.json --json --set 'switches.0.pipeline=[{"stage": "collectives", "groups": 2}]'
flawless out
holds out '([.workloads[].busy_retries] | add) > 0 and .switches[0].engine_bytes_in_use == 0'
exits 0 sim pod.json --json --set 'switches.0.pipeline=[]'
holds out '.workloads | all(.algorithm == "ring")'

# 80% of the link rate and 1.6 times a ring whose links are 75% busy; and a tenth of its latency.
eight=(--json --set 'accelerators.0.name=gpu[0-7]' --set 'links.0.from=gpu[0-7]')
pod '{"type": "all-reduce", "count": 4194304}'
exits 0 sim pod.json "${eight[@]}"
holds out '.workloads[0] | .algorithm == "switch" and .bytes == 16777216 and .gbps >= 160'
gbps=$(jq '.workloads[0].gbps' out)
exits 0 sim pod.json "${eight[@]}" --set workloads.0.algorithm=ring
holds out "$gbps >= 1.6 * .workloads[0].gbps and ([.links[].ends[].gbps] | min) >= 150"
workloads '{type: "all-reduce", count: 2, algorithm: ("switch", "ring")}'
exits 0 sim pod.json --json --set 'accelerators.0.name=gpu[0-63]' --set 'links.0.from=gpu[0-63]'
holds out '.workloads | 10 * .[0].seconds <= .[1].seconds'

for algorithm in switch ring; do
	pod "{\"type\": \"all-reduce\", \"algorithm\": \"$algorithm\", \"count\": 1000000, \"timeout\": \"1ms\",
		\"output\": \"o{rank}\"}, {\"type\": \"all-reduce\", \"members\": \"gpu[0,1,3]\", \"count\": 1000000}" \
		'"faults": [{"at": "50us", "node": "gpu2", "do": "crash"}]'
	exits 1 sim pod.json --json
	says err "rank 2 (gpu2)"
	holds out '(.workloads[0] | (.ok | not) and .bytes == 0 and .seconds < 0.0012 and (.error | contains("gpu2")))
		and .workloads[1].ok and .switches[0].engine_bytes_in_use == 0
		and .events[0] == {at_us: 50, event: "crash", node: "gpu2"}'
	absent o0
	exits 1 sim pod.json --set faults.0.node=sw0
	absent o0

	# Also when it dies between two runs, and its link is slow to show that.
	pod "{\"type\": \"all-reduce\", \"algorithm\": \"$algorithm\", \"count\": 1000, \"repeat\": 1000,
		\"timeout\": \"500us\"}" '"faults": [{"node": "gpu2", "do": "crash"}]'
	for at in $(seq 5000 300 8600); do
		exits 1 sim pod.json --set links.0.timeout=300us --set "faults.0.at=${at}ns"
		says err "rank 2 (gpu2)"
	done

	# Whenever the stop comes, some ranks are a run ahead of others.
	pod "{\"type\": \"all-reduce\", \"algorithm\": \"$algorithm\", \"count\": 100, \"repeat\": 1000000}"
	for duration in $(seq 20000 700 27000); do
		exits 0 sim pod.json --json --duration "${duration}ns" --set 'links.0.from=gpu[0-2]' \
			--set 'links.1={"from": "gpu3", "to": "sw0", "delay": "900ns"}'
		holds out '.seconds < 0.001 and (.workloads[0] | .ok and (.finished | not))'
	done
done

# A crash that no workload meets is survived. A host joins a collective only by name.
pod '{"type": "all-reduce", "count": 100000}' '"faults": [{"at": 0, "node": "cpu", "do": "crash"}]'
exits 0 sim pod.json --json --set 'accelerators.1={"name": "cpu", "kind": "host"}' \
	--set 'links.1={"from": "cpu", "to": "sw0"}'
holds out '.workloads[0].verified == 400000'

exits 0 sim "$CONFIGS/kv-cache.json" --json --dump dump
flawless out
[[ $(word_at dump/gpu0.bin 0) == 4000 ]] || fail "the counter is wrong"

exits 0 bench all-reduce --sim -b 8 -e 1K -f 8 -d half -o max -n 2 --ranks 4
says out "#wrong" busbw
[[ $(awk '!/^#/ { print $1, $2, $3, $4, $8 }' out | paste -sd,) == \
	"8 4 half max 0,64 32 half max 0,512 256 half max 0" ]] || fail "the table is $(cat out)"
exits 0 bench all-reduce --sim -b 1K -e 4K -n 2 --json
holds out '.["all-reduce"] == .["all-reduce/4096"] and .["all-reduce/1024"].ratio > 1'
for flag in -b9G -e4 -f1 -dquad -oxor -n0 --ranks=0 --algorithm=tree; do
	exits 2 bench all-reduce "$flag"
done
