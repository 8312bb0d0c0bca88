#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# sim --chaos: its verdicts, and the commands that it prints for a seed.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

pod=$CONFIGS/two-planes.json
exits 0 sim "$pod" --chaos 3 --json
holds out '.ok and .finished and .seeds == 3 and .faults >= 6 and .completed > 0'

exits 0 sim "$pod" --chaos 5
says out "5 seeds, " "operations failed as expected" "ok: every invariant held"

# A member comes back from a stall while its group's leader asks for it only rarely.
exits 0 sim "$pod" --chaos 1 --harsh --seed 4379

# A stalled member's link has few credits, and one queue for all channels. With 96 that queue is
# made anew, and must keep its order. With 40 it must not keep what has credits behind what has none.
for case in 96:10 40:2; do
	echo '{"switches": [{"name": "sw[0-1]", "cores": 2, "pipeline": [{"stage": "collectives"}]}],
	       "accelerators": [{"name": "gpu[0-3]"}],
	       "links": [{"from": "gpu0", "to": "sw0"}, {"from": "gpu1", "to": "sw1"}, {"from": "gpu2", "to": "sw0"},
	                 {"from": "gpu3", "to": "sw1"}, {"from": "sw0", "to": "sw1"}],
	       "workloads": [{"type": "all-reduce", "vc": 1, "count": 1025},
	                     {"type": "all-to-all", "vc": 1, "count": 1025, "repeat": 3},
	                     {"type": "all-to-all", "vc": 1, "count": 1, "repeat": 3},
	                     {"type": "all-gather", "vc": 3, "count": 1, "repeat": 3},
	                     {"type": "read", "vc": 2, "size": 1, "bytes": 640, "address": "8MiB", "span": "1MiB"}]}' |
		jq ".links[] += {credits: ${case%:*}, mtu: 1500, rate: \"unlimited\"}" >chain.json
	exits 0 sim chain.json --chaos 1 --seed "${case#*:}"
done

# Recovery takes longer than this time-out, so some seed fails.
cp "$pod" "it's a pod.json"
hasty=("it's a pod.json" --chaos 20 --set workloads.0.timeout=4us --json)
exits 1 sim "${hasty[@]}"
mv out chaos.json
holds chaos.json '.finished and .failed > 0 and .failures[0].invariant == "survival"'
flitway() { exits 1 "$@"; }
eval "$(jq -r '.failures[0].reproduce' chaos.json)"
says out "$(jq -r '.failures[0].cause' chaos.json)" "1 seed, " "FAILED: 1 of the seeds"
eval "$(jq -r '.failures[0].inspect' chaos.json) --json"
holds out '.workloads[0].failed > 0'

exits 1 sim "${hasty[@]}" --shrink
mv out shrunk.json
holds shrunk.json "[.failures[].faults[]] | length < $(jq '[.failures[].faults[]] | length' chaos.json)"
eval "$(jq -r '.failures[0].inspect' shrunk.json) --json"
holds out '.workloads[0].failed > 0'

# It passes only on what it has checked.
exits 1 sim "$pod" --chaos 3 \
	--set 'switches.0.pipeline=[{"stage": "filter", "rules": [{"match": {"command": "read"}, "action": "deny"}]}]'
says out 'the run without faults breaks "survival": read1' "FAILED: the pod fails without any fault"
exits 1 sim "$pod" --chaos 3 --duration 5us --json --set 'workloads=[{"type": "write", "start": "1ms"}]'
holds out '(.ok | not) and .seeds == 0 and .failures[0].cause == "no operation completed"'
status=0
timeout --preserve-status 1 "$FLITWAY" sim "$pod" --chaos 1000000 --json >out || status=$?
((status == 1)) || fail "a campaign that was cut short gave $status"
holds out '(.ok or .finished | not) and (.error | test("stopped after [0-9]+ of 1000000 seeds"))'

exits 2 sim "$pod" --chaos 0
exits 2 sim "$pod" --chaos 1 --capture out.d
says err "--capture is for one run"
exits 2 sim "$pod" --harsh
