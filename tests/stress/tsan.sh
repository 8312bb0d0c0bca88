#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# tsan.sh [SECONDS]: builds build-tsan with ThreadSanitizer, and runs what crosses threads. The pod
# with faults runs for that long (10).
set -euo pipefail

length=${1:-10}
if [[ $# -gt 1 || ! $length =~ ^[1-9][0-9]{0,3}$ ]]; then
	echo "usage: tsan.sh [SECONDS], from 1 to 9999" >&2
	exit 2
fi
here=$(dirname "$(realpath "$0")")
build=$here/../../build-tsan
units=(dataplane_{core,doorbell}_test base_containers_test)

[[ -f $build/build.ninja ]] ||
	meson setup "$build" "$here/../.." -Db_sanitize=thread -Db_lundef=false -Doptimization=1 \
		-Ddebug=false -Dc_args=-g1 -Dmpi=disabled >/dev/null
ninja -C "$build" flitway tests/client/library_cases "${units[@]/#/tests/}"

export FLITWAY=$build/flitway
# shellcheck source=tests/stress/churn.sh
source "$here/churn.sh"

# Reports go to files, since tests look at what a process says, and some processes are killed.
reports=$SCRATCH/race
export TSAN_OPTIONS="log_path='$reports' exitcode=0 ${TSAN_OPTIONS:-}"
at_exit "cat '$reports'.* 2>/dev/null"

for unit in "${units[@]}"; do
	echo "== $unit"
	"$build/tests/$unit" >out 2>&1 || fail "$(cat out)"
done

echo "== faults, ctl, metrics, telemetry and captures, on switches with two cores"
begin_churn "$length" --telemetry telemetry.jsonl --telemetry-interval 100ms
for ((ends = SECONDS + length; SECONDS < ends; )); do
	operate
done
end_churn

for script in client memif; do
	echo "== $script"
	bash "$here/../e2e/${script}_test.sh" >out 2>&1 || fail "$(tail -n 20 out)"
done

! compgen -G "$reports.*" >/dev/null || fail "ThreadSanitizer reported this:"
echo "ok: no report"
