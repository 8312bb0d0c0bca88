# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# Sourced by every end-to-end test. A test runs in a scratch folder, and stops at its first failure.
set -euo pipefail

SOURCE=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
FLITWAY=$(realpath "${FLITWAY:-$SOURCE/build/flitway}")
# shellcheck disable=SC2034
CONFIGS=$SOURCE/configs WIRE=$SOURCE/tests/wire
SHARED=$SOURCE/../shared
SEED_PERCENT=${FLITWAY_SEED_PERCENT:-100}
SCRATCH=$(mktemp -d)
export FLITWAY_INSTANCE=test-$$ PYTHONDONTWRITEBYTECODE=1
# DPDK's telemetry sockets go here, and not among the machine's own.
export RUNTIME_DIRECTORY=$SCRATCH
cd "$SCRATCH"

cleanups=() left_out=()

# at_exit COMMAND: runs it when the test ends, before those that were added earlier.
at_exit() { cleanups=("$1" "${cleanups[@]}"); }

clean_up() {
	local status=$? job cleanup
	# A bare wait would also wait for a process substitution, which never ends.
	for job in $(jobs -p); do
		kill -KILL "$job" 2>/dev/null || true
		wait "$job" 2>/dev/null || true
	done
	for cleanup in "${cleanups[@]}"; do eval "$cleanup" || true; done
	rm -rf "$SCRATCH"
	((status != 0 || ${#left_out[@]} == 0)) || skip "the part that needs ${left_out[*]}"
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

is_there() { if [[ $1 == root ]]; then ((EUID == 0)); else command -v "$1" >/dev/null; fi; }

# need WHAT...: skips the rest of the test unless it has each, which is a program or "root".
need() {
	local what
	for what; do is_there "$what" || skip "it needs $what"; done
}

# may_use WHAT: whether a part that needs it can run. If not, the test goes on, but ends as skipped.
may_use() { is_there "$1" || ! left_out+=("$1"); }

# Public files as real tools write them, which are not ours to distribute.
need_samples() { [[ -d $SHARED/samples ]] || skip "the public sample files are not in ../shared/samples"; }

# in_full: whether there is time for the full size. It may change how much a test does, and never
# what it checks. A script that asks is run again by the suite "full".
in_full() { ((SEED_PERCENT > 100)); }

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
