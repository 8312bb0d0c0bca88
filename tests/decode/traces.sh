# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# For the end-to-end tests of traces.

# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "${BASH_SOURCE[0]}")/../dataplane/processes.sh"

SAMPLES=$SOURCE/pcap
# shellcheck disable=SC2034
POD=$CONFIGS/pod.json

same() { cmp -s "$1" "$2" || fail "$1 and $2 differ: $(diff "$1" "$2" | head -c 1500)"; }

# transactions CAPTURE: as decode lists them, without where they were seen. It must find no fault.
transactions() {
	exits 0 decode "$1" --json
	jq -cS 'del(.frame, .time, .channel, .session)' out
}

# bytes HEX...: writes them.
bytes() {
	local hex
	hex=$(tr -d ' ' <<<"$*" | sed 's/../\\x&/g')
	printf %b "$hex"
}

word() { bytes "$(printf %08x "$1" | sed -E 's/(..)(..)(..)(..)/\4\3\2\1/')"; }

# pcap_header LINK_TYPE, and record_header CAPTURED [ON_THE_WIRE]: little-endian, in microseconds.
pcap_header() { bytes d4c3b2a1 0200 0400 00000000 00000000 00000400 && word "$1"; }
record_header() { word 1 && word 2 && word "$1" && word "${2:-$1}"; }

# flip FILE OFFSET: changes one byte.
flip() {
	bytes "$(printf %02x $(($(od -An -tu1 -j "$2" -N1 "$1") ^ 1)))" |
		dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# dissected CAPTURE FIELD [OPTION...]: each value of the dissector's field, one a line.
dissected() {
	tshark -n -X "lua_script:$SAMPLES/flitway.lua" -r "$1" -Y "flitway.$2" -T fields \
		-e "flitway.$2" "${@:3}" 2>tshark.err | tr , '\n'
}

# tshark_agrees CAPTURE: the dissector and decode find the same transactions, and no violation.
tshark_agrees() {
	local keys=(command src dst tag vc address length status token data byte_enables) key options=()

	for key in "${keys[@]}"; do options+=(-e "flitway.txn.$key"); done
	tshark -n -X "lua_script:$SAMPLES/flitway.lua" -r "$1" -T json "${options[@]}" \
		-e _ws.expert.message 2>tshark.err |
		jq -c '[.[]._source.layers | to_entries[]] | group_by(.key)[] |
			[(.[0].key | ltrimstr("flitway.txn.")), [.[].value[] | sub("^0x0*(?=.)"; "0x")]]' >theirs
	exits 0 decode "$1" --json
	jq -cs '[.[] | to_entries[] | select(.key | IN($ARGS.positional[]))] | group_by(.key)[] |
		[.[0].key, [.[].value | tostring]]' out --args "${keys[@]}" >ours
	says ours command
	same ours theirs
}
