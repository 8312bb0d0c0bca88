# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# For the end-to-end tests of `run`: processes by name, in the test's scratch directory.

# shellcheck source=tests/e2e/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../e2e/common.sh"

declare -A pid_of
# By name: a command that the process is run under, such as `nsenter ...`.
declare -A launcher_of

writes='{"type": "write", "pattern": "all-to-all", "bytes": "1MiB"}'

# star FILE [KEYS0 [KEYS1 [WORKLOADS]]]: gpu0 and gpu1 on sw0, with more keys for each one's link.
star() {
	cat >"$1" <<-END
		{"version": 1, "switches": [{"name": "sw0"}], "accelerators": [{"name": "gpu[0-1]"}],
		 "links": [{"from": "gpu0", "to": "sw0", ${2:-}}, {"from": "gpu1", "to": "sw0", ${3:-}}],
		 "workloads": [${4-$writes}]}
	END
}

# ports NODE ITS_PORT SWITCH_PORT: a key for a link.
ports() {
	echo "\"ports\": {\"$1\": \"$2\", \"sw0\": \"$3\"}"
}

# eventually WHAT COMMAND...
eventually() {
	local deadline=$((SECONDS + 30))

	until "${@:2}"; do
		((SECONDS < deadline)) || fail "gave up waiting for $1"
		sleep 0.02
	done
}

# launch NAME ARGUMENTS...: `flitway run`, writing NAME.json and NAME.err.
launch() {
	# shellcheck disable=SC2086 # The launcher is a list of words.
	${launcher_of[$1]:-} "$FLITWAY" run --json "${@:2}" >"$1.json" 2>"$1.err" &
	pid_of[$1]=$!
}

has_ended() {
	! kill -0 "${pid_of[$1]}" 2>/dev/null
}

has_started() {
	grep -qs fw-core /proc/"${pid_of[$1]}"/task/*/comm || has_ended "$1"
}

# start NODE POD ARGUMENTS...: launches a process for one node, and waits for its workers.
start() {
	launch "$1" --node "$1" "${@:2}"
	eventually "$1 to start" has_started "$1"
}

# finish NAME [STATUS]
finish() {
	local status=0

	eventually "$1 to end" has_ended "$1"
	wait "${pid_of[$1]}" || status=$?
	((status == ${2:-0})) || fail "$1 exited $status, not ${2:-0}: $(cat "$1.err" "$1.json")"
}

# stop NAME SIGNAL [STATUS]
stop() {
	kill "-$2" "${pid_of[$1]}"
	finish "$1" "${3:-0}"
} 2> >(grep -v Killed >&2)

# completed NAME BYTES: it exits 0, silently, having moved that much.
completed() {
	finish "$1"
	flawless "$1.json"
	holds "$1.json" ".workloads[0].bytes == $2"
	[[ ! -s $1.err ]] || fail "$1 said: $(cat "$1.err")"
}

# three_processes POD NODE NODE NODE: started in that order, they complete the star's writes.
three_processes() {
	local node

	for node in "${@:2}"; do
		start "$node" "$1"
	done
	completed gpu0 1048576
	completed gpu1 1048576
	finish sw0
}

# refused ARGUMENTS... saying TEXT...: the run exits 2, and prints no report.
refused() {
	local arguments=()

	while [[ $1 != saying ]]; do
		arguments+=("$1")
		shift
	done
	launch refused "${arguments[@]}"
	finish refused 2
	says refused.err "${@:2}"
	[[ ! -s refused.json ]] || fail "a refused run printed: $(cat refused.json)"
}

# as_nobody NAME...: if we are root, those processes run as an ordinary user with no home.
as_nobody() {
	local name

	((EUID == 0)) || return 0
	# The build may be somewhere that only root can reach.
	[[ -e flitway ]] || cp "$FLITWAY" flitway
	FLITWAY=$PWD/flitway
	chmod a+rx .
	for name; do
		launcher_of[$name]="setpriv --reuid 65534 --regid 65534 --clear-groups env -u HOME XDG_RUNTIME_DIR=/nonexistent"
	done
}
