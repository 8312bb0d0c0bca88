# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# Completion for flitway. It reads the program's own help, so it knows what that version takes.

# The first words of the help's table rows, without examples and options.
_flitway_rows() { sed -nE '/^Examples:/q; s/^  ([a-z][a-z-]*)( [A-Z[*][][A-Z. ]*)? +.*/\1/p'; }

_flitway() {
	local program=${1/#\~/$HOME} word=$2 previous=$3 words='' help value
	if ((COMP_CWORD == 1)) || [[ $previous == help ]]; then
		words="$("$program" --help 2>/dev/null | _flitway_rows) help --help --version"
	else
		help=$("$program" help "${COMP_WORDS[1]}" 2>/dev/null)
		[[ $help == "Usage: flitway ${COMP_WORDS[1]} "* ]] || help=
		if [[ $previous =~ ^-[-a-z]+$ && $help =~ $'\n  '$previous' '([^ ]+) ]]; then
			value=${BASH_REMATCH[1]}
			# With no words, the shell offers files. Only some values are files.
			[[ $value =~ ^(FILE|DIR|PATH)$ ]] || compopt +o default 2>/dev/null || true
		elif [[ $word == -* ]]; then
			words="$(sed -nE 's/^  (--?[a-z][a-z-]*).*/\1/p' <<<"$help") --help"
		elif [[ ${help%%$'\n'*} == *KIND* ]]; then
			words=$(sed -nE "s/^  flitway ${COMP_WORDS[1]} ([a-z]+).*/\\1/p" <<<"$help" | sort -u)
		elif [[ $help =~ $'\n  '$previous' ACTION '[A-Z\ ]+([^\;]+) ]]; then
			words=$(grep -oP '\w+(?=,| or )|(?<= or )\w+' <<<"${BASH_REMATCH[1]}")
		else
			words=$(_flitway_rows <<<"$help")
			# A command takes only one verb.
			if [[ ${help%%$'\n'*} == *VERB* ]] &&
				printf '%s\n' "${COMP_WORDS[@]:2:COMP_CWORD-2}" | grep -qxF -- "$words"; then
				words=
			fi
		fi
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _flitway flitway
