# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# Sourced by every end-to-end test. A test runs in a scratch folder, and stops at its first failure.
set -euo pipefail

SOURCE=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
FLITWAY=$(realpath "${FLITWAY:-$SOURCE/build/flitway}")
# shellcheck disable=SC2034
CONFIGS=$SOURCE/configs
SHARED=$SOURCE/../shared
SCRATCH=$(mktemp -d)
export FLITWAY_INSTANCE=test-$$
# DPDK's telemetry sockets go here, and not among the machine's own.
export RUNTIME_DIRECTORY=$SCRATCH
cd "$SCRATCH"

cleanups=()

# at_exit COMMAND: runs it when the test ends, before those that were added earlier.
at_exit() { cleanups=("$1" "${cleanups[@]}"); }

clean_up() {
	local job cleanup
	for job in $(jobs -p); do kill -KILL "$job" 2>/dev/null || true; done
	wait 2>/dev/null || true
	for cleanup in "${cleanups[@]}"; do eval "$cleanup" || true; done
	rm -rf "$SCRATCH"
}
trap clean_up EXIT
trap 'echo "FAILED at ${BASH_SOURCE[0]}:$LINENO: $BASH_COMMAND" >&2' ERR

fail() {
	echo "FAILED at ${BASH_SOURCE[-1]}:${BASH_LINENO[-2]}: $*" >&2
	exit 1
}

skip() {
	echo "skipped: $*"
	exit 77
}

need_shared() { [ -d "$SHARED/wire" ] || skip "the reference material is not beside the checkout"; }

# sweeping: whether this is ./dev sweep, which has time for the long version of a test.
sweeping() { ((${FLITWAY_SEED_PERCENT:-100} > 100)); }

# exits STATUS ARGUMENT...: runs flitway, with its output in ./out and ./err.
exits() {
	local wanted=$1 status=0
	shift
	"$FLITWAY" "$@" >out 2>err || status=$?
	[ "$status" = "$wanted" ] || fail "flitway $* gave $status, not $wanted: $(head -c 2000 err out)"
}

# says FILE TEXT...: the file holds each text.
says() {
	local file=$1 text
	shift
	for text in "$@"; do
		grep -qF -- "$text" "$file" || fail "$file does not say '$text': $(head -c 2000 "$file")"
	done
}

# holds FILE CONDITION: the jq condition is true of the JSON file.
holds() {
	[ "$(jq "$2" "$1")" = true ] || fail "$1 does not meet $2: $(jq -c . "$1" | head -c 3000)"
}

# flawless FILE: the report has workloads, and shows nothing failed, corrupt, repeated or reordered.
flawless() {
	holds "$1" '.ok and (.workloads | length > 0 and
		all(.ok and .failed + .corrupt + .duplicated + .reordered == 0))'
}

# word_at FILE OFFSET: the unsigned 64-bit number there.
word_at() { od -An -tu8 -j "$2" -N8 "$1" | tr -d ' '; }
