#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Help, version and bad usage.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

exits 0 --version
grep -qxE 'flitway [0-9]+\.[0-9]+\.[0-9]+' out || fail "the version is $(<out)"
exits 0 --help
says out "Usage: flitway" "Examples:" "Exit status"
mapfile -t commands < <(sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p' out)
[[ " ${commands[*]} " == *" run "*"sim "*"check "* ]] || fail "the commands are ${commands[*]}"

# refused TEXT ARGUMENT...: status 2, the text on stderr, and nothing on stdout.
refused() {
	exits 2 "${@:2}"
	says err "$1"
	[[ ! -s out ]] || fail "flitway ${*:2} printed $(<out)"
}

for command in "${commands[@]}"; do
	exits 0 "$command" --help
	says out "Usage: flitway $command" "Examples:"
	[[ ! -s err ]] || fail "$command --help wrote to stderr"
	refused "unknown option --no-such-option" "$command" --no-such-option
done

cp "$CONFIGS/pod.json" .
refused "Usage: flitway"
refused "unknown command simulate" simulate pod.json
for command in check sim run; do
	refused "needs POD" "$command"
	refused "unexpected argument extra" "$command" pod.json extra
	refused "missing.json" "$command" missing.json
	refused "directory" "$command" .
	refused "--set needs" "$command" pod.json --set
	refused "takes no value" "$command" pod.json --json=yes
	refused "PATH=VALUE" "$command" pod.json --set links.0.mtu
done
for command in sim run; do
	refused "--seed" "$command" pod.json --seed -1
	refused "--duration" "$command" pod.json --duration 5MiB
	refused "--duration" "$command" pod.json --duration 1d
	refused "needs --capture" "$command" pod.json --capture-links gpu0:sw0
	refused "gpu9:sw0" "$command" pod.json --capture captures --capture-links gpu9:sw0
	refused "pod.json/memory" "$command" pod.json --dump pod.json/memory
	refused "pod.json/captures" "$command" pod.json --capture pod.json/captures
done
refused "unknown option --node" sim pod.json --node sw0
refused "gpu9" check pod.json --node gpu9
refused "use --duration" sim pod.json --set workloads.1.bytes=null --set workloads.2.after=null

# Output that cannot be written is no success.
status=0
"$FLITWAY" check pod.json >/dev/full 2>err || status=$?
((status == 2)) || fail "a full disk gave status $status"
says err "cannot write"
