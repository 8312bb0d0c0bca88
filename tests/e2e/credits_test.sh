#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The fewest credits, in virtual and in real time.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

cat >pause.json <<'END'
{"switches": [{"name": "sw0"}], "accelerators": [{"name": "gpu[0-1]"}],
 "links": [{"from": "gpu[0-1]", "to": "sw0", "credits": 1, "impair": {"loss": 0.01}}],
 "workloads": [{"name": "first", "type": "write", "from": "gpu0", "bytes": "64KiB"},
               {"type": "write", "from": "gpu0", "bytes": "64KiB", "after": "first", "start": "5ms"}]}
END

# Five switches in a ring, and every accelerator sends two hops on.
jq -n '{switches: [{name: "sw[0-4]"}], accelerators: [{name: "gpu[0-4]"}],
	links: [range(5) | {from: "sw\(.)", to: "gpu\(.),sw\((. + 1) % 5)", credits: 1}],
	workloads: [{type: "write", pattern: "pairs", to: "gpu[2-4,0-1]", bytes: "64KiB"}]}' >ring.json

for command in sim run; do
	for pod in pause.json ring.json; do
		exits 0 "$command" $pod --json
		flawless out
		holds out 'all(.links[]; .credits_home) and any(.links[]; .credit_stalls > 0) and
			all(.workloads[]; .bytes >= 65536)'
	done
done
