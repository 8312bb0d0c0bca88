#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Rings and all-to-all share their links as the balancer says, with and without a key, in virtual time.
# shellcheck source=tests/security/keys.sh
source "$(dirname "$0")/../security/keys.sh"

echo '{"switches": [{"name": "sw[0-3]"}], "accelerators": [{"name": "gpu[0-3]"}],
       "links": [{"from": "gpu[0-3]", "to": "sw[0-3]"}]}' >pod.json

# with FAULT: simulates the workload with that fault from the start.
with() {
	exits 0 sim pod.json --json --set "$vpods" --set "faults=[$1]" \
		--set "workloads=[{$workload, \"count\": 262144, \"start\": \"100us\", \"repeat\": 2}]"
}

for vpods in 'vpods=[{"name": "open", "members": "gpu[0-3]"}]' "$(red 'gpu[0-3]')"; do
	for workload in '"type": "all-to-all"' '"type": "all-reduce", "algorithm": "ring"'; do
		with ''
		holds out '[.switches[].forwarded] | max < 1.1 * min'
		whole=$(jq '.workloads[0].seconds' out)
		# Losing one link of four should cost a third. An equal share on a folded link would cost far more.
		with '{"at": 0, "link": "gpu0:sw0", "do": "down"}'
		holds out ".workloads[0].seconds < 1.45 * $whole"
		with '{"at": 0, "link": "gpu0:sw0", "do": "fold", "factor": 4}'
		holds out ".workloads[0].seconds < 1.6 * $whole"
		with '{"at": 0, "node": "sw0", "do": "drain"}'
		holds out '.switches[0].forwarded == 0'
	done
done
