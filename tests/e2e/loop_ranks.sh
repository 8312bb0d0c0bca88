# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# For the end-to-end tests whose ranks are processes of tests/inc/loop_rank.c.

# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "${BASH_SOURCE[0]}")/../dataplane/processes.sh"

loop_rank=$(dirname "$FLITWAY")/tests/client/loop_rank

# run_rank RANK [ring]
run_rank() {
	: >"$1.json"
	"$loop_rank" pod.json "$@" >"$1.json" 2>"$1.err" &
	pid_of[$1]=$!
}

has_lines() {
	! has_ended "$1" || fail "$1 has ended: $(cat "$1.err")"
	(($(wc -l <"$1.json") >= $2))
}

# ask RANK: once it has taken another step, its figures are in ./last.
ask() {
	local lines

	lines=$(wc -l <"$1.json")
	kill -USR1 "${pid_of[$1]}"
	eventually "a step of $1" has_lines "$1" $((lines + 1))
	tail -n 1 "$1.json" >last
}
