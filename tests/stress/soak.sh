#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# soak.sh [SECONDS]: runs a pod with faults for that long (600), and fails if its memory grows.
# $FLITWAY names the program.
length=${1:-600}
if [[ $# -gt 1 || ! $length =~ ^[1-9][0-9]{1,5}$ ]]; then
	echo "usage: soak.sh [SECONDS], from 10 to 999999" >&2
	exit 2
fi
# shellcheck source=tests/stress/churn.sh
source "$(dirname "$0")/churn.sh"

# Pools grow to their high-water marks, in steps of up to 2 MiB, mostly during the first half.
ALLOWED_KIB=4096

resident_kib() { awk '/^(RssAnon|RssShmem|VmSwap)/ { sum += $2 } END { print sum }' "/proc/$1/status"; }

descriptors() { find "/proc/$1/fd" -mindepth 1 | wc -l; }

begin_churn "$length"
began=$SECONDS tenth=0 halfway=0 open_halfway=0
while ((tenth < 10)); do
	operate
	sleep 0.5
	((SECONDS - began >= (tenth + 1) * length / 10)) || continue
	tenth=$((tenth + 1)) now=$(resident_kib "${pid_of[churn]}") open=$(descriptors "${pid_of[churn]}")
	echo "$((SECONDS - began)) s: $now KiB, $open descriptors"
	((tenth != 5)) || halfway=$now open_halfway=$open
done
end_churn
jq -r '"\([.workloads[].completed] | add) completed, \([.links[].restarts] | add) link restarts"' churn.json
((now - halfway <= ALLOWED_KIB)) || fail "memory grew by $((now - halfway)) KiB in the second half"
((open <= open_halfway + 2)) || fail "descriptors grew from $open_halfway to $open"
echo "ok: memory changed by $((now - halfway)) KiB in the second half"
