#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Link faults and vpods, as the report shows them.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

pod=$CONFIGS/balance-converge-16.json
exits 0 sim "$pod" --json --set faults.0.do=silence \
	--set 'faults.1={"at": "40us", "link": "spine0:leaf1", "do": "up"}'
holds out '[.events[].event] == ["silence", "link-down", "converged", "up", "link-up", "converged"]'
holds out 'all(.events[]; .link == "leaf1:spine0") and .events[2].at_us - .events[0].at_us <= 20'
flawless out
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


# A vpod changes to another key under load, and a restarted member has that one.
for key in old new; do "$FLITWAY" keygen $key.key >/dev/null; done
jq -n '{switches: [{name: "sw0"}], accelerators: [{name: "gpu[0-1]"}], links: [{from: "gpu[0-1]", to: "sw0"}],
	vpods: [{name: "v", members: "gpu[0-1]", key_file: "old.key"}],
	workloads: [{type: "write", bytes: "256KiB"}, {type: "write", bytes: "4KiB", address: "8MiB", start: "200us"}],
	faults: [{at: "5us", vpod: "v", do: "rekey", key_file: "new.key"}, {at: "50us", vpod: "v", do: "rekey"},
		{at: "100us", node: "gpu1", do: "restart"}]}' >keyed.json
exits 0 sim keyed.json --json
flawless out
holds out '[.events[] | select(.event == "rekey")] | length == 2'
holds out 'all(.accelerators[]; .key_mismatches == 0)'
exits 2 sim keyed.json --telemetry new.key
says err "would replace the key"
rm new.key
for command in check sim; do
	exits 2 $command keyed.json
	says err "vpod v" new.key
done
