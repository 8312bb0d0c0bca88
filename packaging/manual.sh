#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# manual.sh PROGRAM TEMPLATE: prints the man page, with the commands as the program's help has them.
set -euo pipefail

program=$1

# Help is prose, tables that are indented by two, and headings that end with a colon.
to_roff() {
	sed 's/\\/\\e/g; s/-/\\-/g; s/'\''/\\(aq/g; s/`/\\(ga/g; s/^\./\\\&./' | awk '
		function verbatim(wanted) {
			if (wanted != in_verbatim) print wanted ? ".RS 2\n.EX" : ".EE\n.RE"
			in_verbatim = wanted
		}
		function row(term, text) { verbatim(0); print ".TP\n\\fB" term "\\fR\n" text; in_row = 1 }
		function split_row(pattern) {
			match($0, pattern)
			row(substr($0, 3, RLENGTH - 2), substr($0, RLENGTH + 1 + match(substr($0, RLENGTH + 1), /[^ ]/) - 1))
		}
		sub(/^Usage: /, "") { print ".SS " $2 "\n\\fB" $0 "\\fR"; next }
		/^$/ { verbatim(0); print ".PP"; in_row = 0; next }
		/^Options:$/ { next }
		/^Examples:$/ { in_examples = 1; next }
		!in_examples && /^  \\-/ { split_row("^  [^ ]+( [^ ]+)?"); next }
		!in_examples && /^  [a-z]/ { split_row("^  [^ ]+( [^ a-z]+)*"); next }
		in_row && sub(/^   +/, "") { print; next }
		sub(/^  /, "") { verbatim(1); print; next }
		{ verbatim(0); if (in_row) print ".PP"; in_row = 0; print }
		END { verbatim(0) }'
}

while IFS= read -r line; do
	if [[ $line != %COMMANDS% ]]; then
		printf '%s\n' "$line"
		continue
	fi
	commands=$("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([^ ]*\).*/\1/p')
	for command in $commands; do
		"$program" "$command" --help | to_roff
	done
done <"$2" | awk '{ if (held && !/^\.(TP|SS|SH|PP)/) print ".PP"; held = $0 == ".PP"; if (!held) print }'
