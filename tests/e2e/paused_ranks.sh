# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# A loop of all-reduces in place outlives SIGSTOP of a rank and of its switch, for far longer than the
# links' timeout and the pod's lifetime.

# shellcheck source=tests/e2e/loop_ranks.sh
source "$(dirname "${BASH_SOURCE[0]}")/loop_ranks.sh"

seconds=0.7 timeout=150ms
if ((SEED_PERCENT >= 1000)); then seconds=30 timeout=2s; fi

# outlast KEYS0 KEYS1 [ring]
outlast() {
	local node

	star pod.json "\"timeout\": \"$timeout\", $1" "\"timeout\": \"$timeout\", $2" ''
	start sw0 pod.json --serve
	for node in gpu0 gpu1; do run_rank "$node" "${@:3}"; done
	for node in gpu0 gpu1; do eventually "a step of $node" has_lines "$node" 1; done
	for node in gpu1 sw0; do
		kill -STOP "${pid_of[$node]}"
		sleep "$seconds"
		kill -CONT "${pid_of[$node]}"
		ask gpu1
		holds last '.failures == 0'
		ask gpu0
		holds last ".failures == 0 and .longest_pause_ms > 900 * $seconds"
	done
	stop gpu1 TERM
	finish gpu0
	stop sw0 INT
	holds sw0.json '.switches[0].engine_bytes_in_use == 0'
}
