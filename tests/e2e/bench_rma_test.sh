#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# `flitway bench rma`: its cases run, it notices wrong bytes, and its processes end with it.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

brief=(--runs 1 --duration 1ms)
build=$(dirname "$FLITWAY")

exits 0 bench rma "${brief[@]}" --json
holds out 'length == 50 and all(.[]; .value > 0 and .baseline_value > 0 and
	(.ratio - .value / .baseline_value | fabs) < 1e-6)'
holds out '.rma.unit == "Gb/s" and .["rma/atomic-keyed"].unit == "k/s"'
exits 0 bench rma/ rma/read-8B-odd "${brief[@]}" --json --build "$build"
holds out 'keys == ["rma", "rma/read-8B-odd"]'
exits 2 bench rma/write
says err "unknown case" rma/write-8B rma/write-12MB rma/atomic-keyed

mkdir other
exits 1 bench rma/atomic --build other
says err other/libflitway.so.0
need cc
cc -D_GNU_SOURCE -shared -fPIC -I"$SOURCE/include" "$SOURCE/tests/client/off_by_one.c" \
	-L"$build" -Wl,-rpath,"$build",--no-as-needed -lflitway -o other/libflitway.so.0
exits 1 bench rma/atomic --build other
says err "cannot start other/flitway"
ln -s "$FLITWAY" other/flitway
for wrong in write-100kB-odd:target read-4KiB:initiator atomic:target; do
	exits 1 bench "rma/${wrong%:*}" "${brief[@]}" --build other
	says err "the ${wrong#*:} has wrong bytes"
done

# eventually COMMAND...: it succeeds within twenty seconds.
eventually() {
	for _ in {1..200}; do if "$@"; then return; else sleep 0.1; fi; done
	fail "never came true: $*"
}
has_all_children() { read -ra children <"/proc/$bench/task/$bench/children" || ((${#children[@]} == 6)); }
has_ended() { ! grep -qs '^State:\s*[^Z[:space:]]' "/proc/$1/status"; }

for signal in INT KILL; do
	env --default-signal=INT "$FLITWAY" bench rma/atomic --runs 1000 &
	bench=$!
	eventually has_all_children
	kill -"$signal" "$bench"
	for process in "$bench" "${children[@]}"; do eventually has_ended "$process"; done
done
