#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# An all-reduce loop of libflitway processes outlives each of its two switches, and one of its ranks.
# It prints how long each took, and asserts nothing of that.
# shellcheck source=tests/e2e/loop_ranks.sh
source "$(dirname "$0")/loop_ranks.sh"

has_worked() {
	"$FLITWAY" ctl --node "$1" nodes --json >counters 2>/dev/null &&
		[[ $(jq 'any(.. | .collectives? // 0; . > 0)' counters) == true ]]
}

# survive NAME POD_KEYS
survive() {
	local node

	cat >pod.json <<-END
		{"version": 1, "switches": [{"name": "sw[0-1]"}], "accelerators": [{"name": "gpu[0-2]"}],
		 "links": [{"from": "gpu[0-2]", "to": "sw[0-1]"}], $2}
	END
	for node in sw0 sw1; do start "$node" pod.json --serve; done
	for node in gpu0 gpu1 gpu2; do run_rank "$node"; done
	for node in gpu0 gpu1 gpu2; do eventually "a step of $node" has_lines "$node" 1; done

	for node in sw0 sw1; do
		ask gpu0
		stop "$node" KILL 137
		ask gpu0
		ask gpu1
		holds last '.failures == 0'
		echo "$1: the pause when $node was killed: $(tail -n 1 gpu0.json | jq .longest_pause_ms) ms"
		start "$node" pod.json --serve
		eventually "$node to carry collectives again" has_worked "$node"
	done

	stop gpu2 KILL 137
	run_rank gpu2
	eventually "gpu2 to be back" has_lines gpu2 1
	holds gpu2.json '.failures == 0'
	echo "$1: gpu2 was back in the loop $(jq .first_step_ms gpu2.json) ms after it started"
	# It may have died between two collectives.
	ask gpu0
	holds last '.failures <= 1'
	ask gpu1
	holds last ".failures == $(tail -n 1 gpu0.json | jq .failures)"

	stop gpu2 TERM
	for node in gpu0 gpu1; do finish "$node"; done
	for node in sw0 sw1; do
		stop "$node" INT
		holds "$node.json" '.switches[0].engine_bytes_in_use == 0'
	done
}

survive plain ''
(umask 077 && printf '%064d' 1 >key)
survive secure '"outage": "10s", "vpods": [{"name": "red", "members": "gpu[0-2]", "key_file": "key"}]'
