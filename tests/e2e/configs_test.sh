#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Every example is valid, and runs.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

for config in "$CONFIGS"/*.json; do
	echo "$config"
	exits 0 check "$config"
	exits 0 check "$config" --json
	mv out understood.json
	exits 0 check understood.json --json
	cmp understood.json out

	if ! "$FLITWAY" sim "$config" --json >out 2>err; then
		says err "use --duration"
		exits 0 sim "$config" --json --duration 200us
	fi
	[[ ! -s err ]] || fail "$config wrote to stderr: $(<err)"
	holds out '.ok and all(.workloads[]; .ok and .completed > 0)'
done
