# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# Runs a tutorial of docs/tutorials as its reader would: every "sh" block, in order, in one shell.
# A "text" block is the output of the block before it. There, "..." stands for any text and spacing
# is not compared. In a "text any-numbers" block, numbers that stand alone are not compared either.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# split_blocks PAGE: writes each block to blocks/LINE.sh or blocks/LINE.text, where LINE is that of
# the commands. blocks/LINE.any-numbers marks an output whose numbers vary.
split_blocks() {
	mkdir "$SCRATCH/blocks"
	awk -v folder="$SCRATCH/blocks" '
		/^```$/ && file { close(file); file = ""; next }
		file { print >file; next }
		/^```sh$/ { step = sprintf("%s/%04d", folder, NR); file = step ".sh"; next }
		/^```text( any-numbers)?$/ && step {
			if ($2) printf "" >(step "." $2)
			file = step ".text"
			step = ""
			next
		}
		/^```/ { print FILENAME ":" NR ": this block would not be tested" >"/dev/stderr"; exit 1 }' "$1"
}

# comparable STEP FILE: the file without the differences that do not count.
comparable() {
	local numbers=
	[[ ! -e $1.any-numbers ]] || numbers='s/\b[0-9]+(\.[0-9]+)?\b/N/g'
	sed -E "s/[[:space:]]+/ /g; s/^ //; s/ \$//; $numbers" "$2"
}

# is_as_shown STEP: whether the step printed what the tutorial says.
is_as_shown() {
	local pattern
	pattern=$(comparable "$1" "$1.text" | sed -E 's/[][*?\\()]/\\&/g; s/ ?\.{3} ?/*/g')
	# shellcheck disable=SC2053
	[[ $(comparable "$1" "$1.out") == $pattern ]]
}

show_unfinished_step() {
	[[ -z $step ]] || { echo "$place ran:" && cat "$step.sh" && echo "and printed:" && cat "$step.out"; } >&2
}

# follow NAME: runs that tutorial, in a folder that looks like the root of a built checkout.
follow() {
	local page=docs/tutorials/$1.md script

	split_blocks "$SOURCE/$page"
	mkdir checkout
	cd checkout
	ln -s "$SOURCE"/{configs,examples,pcap} .
	ln -s "$(dirname "$FLITWAY")" build

	# A step that fails ends the test with its output still redirected.
	exec {errors}>&2
	step=
	at_exit "show_unfinished_step 2>&$errors"
	for script in "$SCRATCH"/blocks/*.sh; do
		step=${script%.sh}
		place=$page:$((10#${step##*/}))
		# shellcheck disable=SC1090
		source "$script" </dev/null >"$step.out" 2>&1
		if [[ -e $step.text ]]; then
			is_as_shown "$step" || fail "$place shows other output: $(<"$step.text")"
		elif [[ -s $step.out ]]; then
			fail "$place shows no output"
		fi
	done
	step=
	[[ -z $(jobs -pr) ]] || fail "$page leaves a process behind: $(jobs -r)"
	[[ $(echo *) == "build configs examples out pcap" ]] || fail "$page writes outside out/: $(echo *)"
}
