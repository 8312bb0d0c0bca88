#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# tidy.sh [--analyze] [FILE...]: clang-tidy, by default on every C file. Its static analyzer only
# glances at each function. With --analyze it runs alone, with its whole budget, which takes far longer.
# shellcheck source=tests/lint/common.sh
source "$(dirname "$0")/common.sh"

need clang-tidy

options=("--extra-arg="{-Xclang,-analyzer-config,-Xclang,max-nodes=2500})
if [[ ${1:-} == --analyze ]]; then
	options=('--checks=-bugprone-*,-cert-*,-misc-*,-performance-*,-portability-*,-readability-*')
	shift
fi

# clang refuses gcc's own flag.
database=$(mktemp -d)
trap 'rm -rf "$database"' EXIT
sed 's/ -mstringop-strategy=\w*//' "$BUILD/compile_commands.json" >"$database/compile_commands.json"

if (($# > 0)); then printf '%s\n' "$@"; else sources '*.c'; fi |
	xargs -d '\n' -n 4 -P "$(nproc)" clang-tidy -p "$database" --quiet \
		--extra-arg=-fno-caret-diagnostics "${options[@]}" |
	awk '!seen[$0]++' # a header's finding comes once for each file that includes it
