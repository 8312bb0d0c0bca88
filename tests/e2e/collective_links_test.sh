#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Collectives in the switch use every link that is left in proportion to its rate, and say at once when no tree is left.
# shellcheck source=tests/e2e/collectives.sh
source "$(dirname "$0")/collectives.sh"

# shape SWITCHES LINKS: pod.json, with an all-reduce of 4 MiB on gpu0 to gpu3.
shape() {
	jq -n "{switches: [{name: \"$1\"}], accelerators: [{name: \"gpu[0-3]\"}], links: [$2],
		workloads: [{type: \"all-reduce\", count: 1048576, start: \"100us\"}]}" >pod.json
}

# reaches LINKS [FAULT]: it runs as fast as so many links of 200 Gb/s would let it.
reaches() {
	exits 0 sim pod.json --json --set "faults=[${2:-}]"
	flawless out
	holds out ".workloads[0] | .algorithm == \"switch\" and .gbps >= $1 * $one"
}

down() { echo "{\"at\": \"${2:-0}\", \"link\": \"$1\", \"do\": \"down\"}"; }
folded() { echo "{\"at\": 0, \"link\": \"$1\", \"do\": \"fold\", \"factor\": 4}"; }

shape sw0 '{from: "gpu[0-3]", to: "sw0"}'
exits 0 sim pod.json --json
one=$(jq '.workloads[0].gbps' out)

shape sw0 '{from: "gpu[0-3]", to: "sw0", count: 4}'
reaches 3.6
reaches 2.7 "$(down gpu1:sw0:1)"
reaches 2.7 "$(down gpu1:sw0:1 110us)"
holds out '.workloads[0].retries > 0'
reaches 2.7 "$(folded gpu1:sw0:1)"

shape 'sw[0-3]' '{from: "gpu[0-3]", to: "sw[0-3]"}'
reaches 3.6
reaches 2.7 "$(down gpu1:sw2)"
reaches 2.7 "$(down gpu1:sw2 110us)"
reaches 3 "$(folded gpu1:sw2)"

shape 'sw[0-1]' '{from: "gpu[0-3]", to: "sw0"}, {from: "gpu[0-3]", to: "sw1", rate: "50Gbps"}'
reaches 1.15

# Each trunk has a quarter of a member's rate.
leaves='{from: "gpu[0-1]", to: "leaf0"}, {from: "gpu[2-3]", to: "leaf1"}'
shape 'leaf[0-1],spine[0-3]' "$leaves"', {from: "leaf[0-1]", to: "spine[0-3]", rate: "50Gbps"}'
reaches 0.9
reaches 0.6 "$(down leaf0:spine1)"
shape 'leaf[0-1],spine0' "$leaves"', {from: "leaf[0-1]", to: "spine0", rate: "50Gbps", count: 4}'
reaches 0.9
reaches 0.48 "$(down leaf0:spine0:1)"
reaches 0.48 "$(down leaf0:spine0:1 130us)"
holds out '.workloads[0].retries > 0'

# From before the first call, no spine reaches every leaf.
shape 'leaf[0-2],spine[0-2]' '{from: "gpu[0-1]", to: "leaf0"}, {from: "gpu2", to: "leaf1"},
	{from: "gpu3", to: "leaf2"}, {from: "leaf[0-2]", to: "spine[0-2]"}'
reaches 0.2 "$(down leaf0:spine0), $(down leaf1:spine1), $(down leaf2:spine2)"

# Members have lost different planes. With three, every pair of members still has a route.
for last in 1 2; do
	shape "sw[0-$last]" "{from: \"gpu[0-3]\", to: \"sw[0-$last]\"}"
	for at in 10us 110us; do
		faults=$(for plane in $(seq 0 $last); do down "gpu$plane:sw$plane" $at; done | paste -sd,)
		exits 1 sim pod.json --json --set "faults=[$faults]" --set workloads.0.timeout=1s
		holds out '.workloads[0] | .completed == 0 and .seconds < 0.0001 and (.error | contains("reaches no switch"))'
	done
done

# A member whose earlier collectives take far longer than the timeout is only queueing.
pod "$(jq -nc '(range(16) | {type: "all-reduce", members: "gpu[2-3]", count: 65536}),
	{type: "all-gather", count: 256, timeout: "2ms"}' | paste -sd,)"
exits 0 sim pod.json --json --set links.0.rate=10Gbps
flawless out
holds out '[.workloads[].seconds] | max > 0.003'
