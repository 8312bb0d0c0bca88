#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Link faults and vpods, as the report shows them.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

pod=$CONFIGS/balance-converge-16.json
exits 1 sim "$pod" --json --set faults.0.do=silence \
	--set 'faults.1={"at": "60us", "link": "spine0:leaf1", "do": "up"}'
holds out '[.events[].event] == ["silence", "link-down", "converged", "up", "link-up", "converged"]'
holds out 'all(.events[]; .link == "leaf1:spine0") and .events[2].at_us - .events[0].at_us <= 20'
holds out '.workloads[0] | .failed > 0 and .corrupt + .duplicated + .reordered == 0'
exits 0 check "$pod"
says out "drain: at 5us, link leaf1:spine0" "balance: policy symmetric"

# A trace can ask for what no workload may.
cat >crossing.jsonl <<'END'
{"command": "Read", "src": 0, "dst": 2, "address": 0, "length": 4}
{"command": "Read", "src": 0, "dst": 3, "address": 0, "length": 4}
END
exits 1 sim "$CONFIGS/balance-weights.json" --json --trace crossing.jsonl
holds out '.workloads[0] | .failed == 1 and (.failures | keys[0] | test("protection"; "i"))'
holds out '[.switches[].crossed_vpods] == [1, 0, 0] and [.accelerators[].served] == [0, 0, 1, 0]'
exits 0 check "$CONFIGS/balance-weights.json"
says out "training: members gpu[0,2]" "match.vpod training"
