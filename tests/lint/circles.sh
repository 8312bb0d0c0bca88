#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# No files of lib/ call each other in a circle, and no headers include each other in one.
# shellcheck source=tests/lint/common.sh
source "$(dirname "$0")/common.sh"

need jq

# Each line is "USER USED REASON", here for every symbol that one object takes from another.
calls() {
	jq -r '.[] | select(.output | test("^(lib/|libflitway)")) |
		"\(.output) \(.file | sub("^.*\\blib/"; "lib/"))"' "$BUILD/compile_commands.json" |
		while read -r object source; do
			echo "$source" && nm --extern-only --portability "$BUILD/$object" || exit
		done |
		awk 'NF == 1 { file = $1; next } $2 == "U" { wanted[file " " $1]; next } { home[$1] = file }
		     END { for (use in wanted) if (split(use, word) && word[2] in home)
		                   print word[1], home[word[2]], word[2] }'
}

includes() {
	local header included
	grep -rP --include='*.h' -o '^\s*#\s*include\s*"\K[^"]+' lib | while IFS=: read -r header included; do
		[[ -f ${header%/*}/$included ]] && included=${header%/*}/$included || included=lib/$included
		echo "$header $included #include"
	done
}

# Lists each set of files that all reach each other by such lines, with the steps between them.
has_no_circle() {
	sort | awk '
		function walk(start, file,   i) {
			for (i = 1; i <= degree[file]; i++)
				if (!reaches[start, used[file, i]]++) walk(start, used[file, i])
		}
		function together(a, b) { return reaches[a, b] && reaches[b, a] }
		!degree[$1] { files[++count] = $1 }
		!(($1, $2) in why) { used[$1, ++degree[$1]] = $2 }
		{ why[$1, $2] = why[$1, $2] " " $3 }
		END {
			if (!count) print "found nothing to check"
			for (f = 1; f <= count; f++) walk(files[f], files[f])
			for (f = 1; f <= count; f++) {
				if (!together(files[f], files[f]) || shown[files[f]]) continue
				print "Circle " ++circles ":"
				for (g = f; g <= count; g++) {
					if (!together(files[f], user = files[g])) continue
					shown[user] = 1
					for (i = 1; i <= degree[user]; i++)
						if (together(user, used[user, i]))
							print "  " user " -> " used[user, i] ":" why[user, used[user, i]]
				}
			}
			exit !count || circles
		}'
}

status=0
calls | has_no_circle || status=1
includes | has_no_circle || status=1
exit $status
