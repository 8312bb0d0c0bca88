#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# fuzz.sh PROGRAM STEM: fuzzes for $FLITWAY_SECONDS (15). STEM is tests/LIB/NAME, and the first inputs
# are those in tests/LIB/NAME_corpus or tests/LIB/corpus. An input that fails is kept beside the program.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/corpus"
for inputs in "$2_corpus" "${2%/*}/corpus"; do
	[[ -d $inputs ]] && cp -r "$inputs/." "$scratch/corpus" && break
done

if ! CMOCKA_TEST_ABORT=1 "$1" -max_total_time="${FLITWAY_SECONDS:-15}" -seed="${FLITWAY_FUZZ_SEED:-0}" \
	-len_control=0 -timeout=30 -artifact_prefix="$1-" "$scratch/corpus" >"$scratch/log" 2>&1; then
	tail -n 60 "$scratch/log"
	exit 1
fi
grep -m1 -P '^#\d+\s+DONE' "$scratch/log"
