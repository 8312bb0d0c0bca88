#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The static analyzer with its whole budget, on the C files that have changed, the latest first.
# It begins no file after $FLITWAY_SECONDS (120), and lists those that it has left.
#
# A file has changed if it or its header differs from the base. That is $FLITWAY_BASE, or else the
# last commit that main had a day before HEAD. With no such commit, as in a shallow clone, all have.
# shellcheck source=tests/lint/common.sh
source "$(dirname "$0")/common.sh"

need clang-tidy

seconds=${FLITWAY_SECONDS:-120}

find_base() {
	local fork
	fork=$(git merge-base HEAD origin/main || git merge-base HEAD main || echo HEAD)
	git rev-list -1 --first-parent --before="@$(($(git log -1 --format=%ct) - 24 * 3600))" "$fork"
}

# Files that are equally new come in another order at each commit, so that none is always left.
shuffle() { shuf --random-source=<(yes "$(git rev-parse HEAD 2>&1)"); }

newest_first() {
	if [[ -z $base ]]; then
		sources '*.c' | shuffle
		return
	fi
	git ls-files --others --exclude-standard
	git diff --name-only HEAD
	git rev-list "$base..HEAD" | while read -r commit; do
		git show --format= --name-only --diff-filter=r "$commit" | shuffle
	done
	git diff --name-only "$base" | shuffle
}

# shellcheck disable=SC2317 # xargs calls it.
analyze() {
	if ((EPOCHSECONDS >= deadline)); then
		echo "$1" >>"$left"
	else
		tests/lint/tidy.sh --analyze "$1"
	fi
}

base=${FLITWAY_BASE:-$(find_base 2>/dev/null || true)}
changed=$(newest_first | sed 's/\.h$/.c/' | awk 'NR == FNR { due[$0] = 1; next } due[$0]-- > 0' <(sources '*.c') -)
left=$(mktemp)
trap 'rm -f "$left"' EXIT
export left deadline=$((EPOCHSECONDS + seconds)) BUILD
export -f analyze

status=0
# shellcheck disable=SC2016
xargs -r -n 1 -P "$(nproc)" bash -c 'analyze "$0"' <<<"$changed" || status=1
count=$(wc -w <<<"$changed")
echo "Analyzed $((count - $(wc -l <"$left"))) of the $count files that have changed since ${base:-the beginning}."
[[ ! -s $left ]] || echo "Left for ./dev analyze after $seconds s: $(sort "$left" | paste -sd ' ')"
exit $status
