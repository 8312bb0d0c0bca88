#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Every example is valid, and runs.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

# The long ones move less, unless there is time.
declare -A shorter=(
	[all-reduce]="--set workloads.0.count=65536 --set workloads.1.count=65536"
	[large]="--set workloads.0.bytes=1KiB"
	[pod]="--set workloads.0.bytes=1MiB --set workloads.1.bytes=1MiB"
	[rack-72]="--set workloads.0.count=16384 --set workloads.1.count=128"
	[two-tier-1024]="--set workloads.0.count=256"
	[balance-converge-1024]="--set workloads.0.bytes=4KiB"
)
! in_full || shorter=()

for config in "$CONFIGS"/*.json; do
	echo "$config"
	exits 0 check "$config"
	exits 0 check "$config" --json
	mv out understood.json
	exits 0 check understood.json --json
	cmp understood.json out

	read -ra settings <<<"${shorter[$(basename "$config" .json)]:-}"
	[[ $config != */balance-* ]] || in_full || ((${#settings[@]} > 0)) || settings=(--duration 50us)
	if ! "$FLITWAY" sim "$config" "${settings[@]}" --json >out 2>err; then
		says err "use --duration"
		exits 0 sim "$config" --json --duration 200us
	fi
	[[ ! -s err ]] || fail "$config wrote to stderr: $(<err)"
	holds out '.ok and all(.workloads[]; .ok and .completed > 0)'
done
