#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Programs and switches under random stops, kills and restarts, with every result checked.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

programs=$(dirname "$FLITWAY")/tests/chaos

# notices BREAKAGE PATTERN: it fails with a library that is broken so, and says why.
notices() {
	if BROKEN=$1 LD_PRELOAD=$programs/broken_library.so \
		"$programs/process_chaos" "$FLITWAY" --sessions 1 --duration 20s >out; then
		fail "$1 went unnoticed"
	fi
	grep -qE "$2" out || fail "$1 was taken for something else: $(cat out)"
}

notices wrong-read "got the data of another request"
notices failed-read "failed, and no kill explains it"
notices lost-write "its data is not there"
notices repeated-write "came twice"
notices repeated-atomic "carried out twice"
notices mixed-steps "all-reduce, call [0-9]+"

options=(--duration 10s)
if ((SEED_PERCENT >= 1000)); then options=(--duration 120s --sessions 8); fi
"$programs/process_chaos" "$FLITWAY" "${options[@]}"
