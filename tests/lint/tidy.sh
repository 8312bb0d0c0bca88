#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# tidy.sh [OPTION...] [FILE...]: clang-tidy, by default on every C file.
# shellcheck source=tests/lint/common.sh
source "$(dirname "$0")/common.sh"

need clang-tidy

options=()
while [[ ${1:-} == -* ]]; do options+=("$1") && shift; done

# clang refuses gcc's own flag.
database=$(mktemp -d)
trap 'rm -rf "$database"' EXIT
sed 's/ -mstringop-strategy=\w*//' "$BUILD/compile_commands.json" >"$database/compile_commands.json"

if (($# > 0)); then printf '%s\n' "$@"; else sources '*.c'; fi |
	xargs -d '\n' -n 4 -P "$(nproc)" clang-tidy -p "$database" --quiet \
		--extra-arg=-fno-caret-diagnostics "${options[@]}" |
	awk '!seen[$0]++' # a header's finding comes once for each file that includes it
