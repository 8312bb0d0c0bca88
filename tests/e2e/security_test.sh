#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Encryption in the simulator: key files, what a capture shows, and what must go on working.
# shellcheck source=tests/security/keys.sh
source "$(dirname "$0")/../security/keys.sh"

four=$(red 'gpu[0-3]')

# Key files.
[[ $(stat -c %a red.key red-switch.key) == $'600\n600' ]] || fail "a key's mode is not 0600"
cp red.key before
exits 2 keygen red.key
says err "never overwritten"
same red.key before
cut -d' ' -f2 red.key | sed 's/$/\r/' | install -m 600 /dev/stdin digits.key
exits 0 keygen again.key --for-switch digits.key
same again.key red-switch.key
exits 2 keygen twice.key --for-switch red-switch.key
[[ ! -e twice.key ]] || fail "a refused keygen left a file"
install -m 644 red.key open.key
head -c 60 red.key | install -m 600 /dev/stdin short.key
for refusal in "run open.key readable by others" "sim short.key too short" "check none.key No such file"; do
	read -r command file cause <<<"$refusal"
	exits 2 "$command" "$POD" --set "$four" --set "vpods.0.key_file=$PWD/$file"
	says err "$file" "$cause"
	no_key_in err
done

# Two accelerators send each other the same secret, and read it back.
secret=$(printf 'Nobody sees this%.0s' {1..16} | hex_of)
for pair in '"src": 0, "dst": 1' '"src": 1, "dst": 0'; do
	for address in 4096 8192 12288; do
		echo "{\"command\": \"WriteFull\", $pair, \"address\": $address, \"data\": \"$secret\"}"
		echo "{\"command\": \"Write\", $pair, \"address\": $((address + 300)), \"data\": \"${secret:0:96}\"}"
		echo "{\"command\": \"Read\", $pair, \"address\": $address, \"length\": 256}"
	done
done >secret.jsonl
exits 0 sim "$POD" --trace secret.jsonl --trace-out golden.jsonl --capture plain
hex_of plain/gpu0_sw0.pcap >hex
says hex "${secret:0:16}"
# Two runs with one seed give one report, and share no ciphertext.
for turn in 1 2; do
	exits 0 sim "$POD" --set "$(red 'gpu[0-3]' '"rekey_after": 2')" --trace secret.jsonl \
		--expect golden.jsonl --capture turn$turn --json
	cp out report$turn.json
	cmp report1.json out
	no_key_in out err turn$turn/*
	! hex_of turn$turn/* | grep -q "${secret:0:16}" || fail "a capture holds plaintext"
	exits 0 decode turn$turn/gpu0_sw0.pcap --json
	says err "36 of 36 sealed transactions were not opened"
	cat out >>sealed.jsonl
done
jq -s '[.[] | select(.opened == false) | (.auth_tag, (.data // "" | scan(".{16}")))]' sealed.jsonl >pieces
holds pieces 'length > 800 and length == (unique | length)'

# With the key, decode shows what the plain run sent, and that can be played again.
capture=turn1/gpu0_sw0.pcap
contents() { jq -c 'select(.meta != 240 and (.token // 0) < 32768 and
	(.kind == "request" or .opened != null or .auth_tag == null)) |
	[.command, .dst, .address, .length, .data, .byte_enables]' out | sort; }
exits 0 decode plain/gpu0_sw0.pcap --json
contents >wanted
exits 0 decode $capture --json --key-file blue.key --key-file red.key
[[ ! -s err ]] || fail "it said: $(cat err)"
contents >got
same wanted got
cp out opened.jsonl
exits 0 sim "$POD" --trace opened.jsonl --json
holds out '.workloads[0] | .completed == 18 and .skipped == 22'
exits 2 sim "$POD" --trace $capture
says err "sealed requests are ciphertext"
exits 0 decode $capture
says out "WriteFull        0    1    ?  0 0x0+?           256 meta=1 sealed" " hello"
exits 0 decode $capture --key-file red.key
says out "0x1000          256 meta=1 data=${secret:0:32}+"
for wrong in blue.key red-switch.key; do
	exits 1 decode $capture --key-file $wrong
	says err "key mismatch"
done
if may_use tshark; then
	tshark_agrees $capture
	(($(dissected $capture txn.sealed | grep -c '1\|True') == 36)) || fail "tshark does not see what is sealed"
fi

# Loss, key rolls and a new master, under load. The mirror has one transaction in ten.
exits 0 sim "$POD" --set "$(red 'gpu[0-3]' '"rekey_after": 1000')" --set links.0.impair.loss=0.01 \
	--set 'workloads=[{"type": "write", "bytes": "1MiB", "span": "1MiB", "pattern": "ring"},
		{"type": "read", "bytes": "256KiB", "address": "1MiB"},
		{"type": "atomic", "count": 100, "address": "8MiB"}]' \
	--set 'faults=[{"at": "20us", "vpod": "red", "do": "rekey", "key_file": "'"$PWD"'/blue.key"}]' \
	--set 'switches.0.pipeline=[{"stage": "mirror", "file": "'"$PWD"'/mirror.pcap", "sample": 10}]' \
	--capture swap --capture-links gpu0:sw0 --json
flawless out
holds out '.links[0].replays > 0 and ([.events[].event] == ["rekey"])'
for capture in swap/gpu0_sw0.pcap mirror.pcap; do
	for key in red.key blue.key; do
		exits 0 decode $capture --key-file $key
		says err "were not opened"
		says out data=
	done
	exits 0 decode $capture --key-file red.key --key-file blue.key
	[[ ! -s err ]] || fail "it said: $(cat err)"
done

# Every policy, over spines and over two planes.
traffic='workloads=[{"type": "write", "bytes": "32KiB", "span": "1MiB"}, {"type": "read", "bytes": "4KiB", "address": "1MiB"}]'
for policy in flow-hash spray symmetric global; do
	exits 0 sim "$CONFIGS/leaf-spine.json" --set "$(red 'gpu[0-7]')" --set policy=$policy --set "$traffic" --json
	flawless out
	holds out '.events == [] and ([.links[] | select(.name | test("spine")) | .transactions > 0] | map(select(.)) | length > 2)'
	exits 0 sim "$POD" --set "$four" --set 'switches.0.name=sw[0-1]' --set 'links.0.to=sw[0-1]' \
		--set policy=$policy --set "$traffic" --json
	flawless out
	holds out '.events == [] and all(.links[]; .transactions > 0)'
done

# An all-reduce through two tiers gives the same bits. A switch's key opens it, but not a ring.
for rank in {0..7}; do head -c 8192 /dev/urandom >"in$rank.bin"; done
# all_reduce NAME ALGORITHM [SETTING]
all_reduce() {
	exits 0 sim "$CONFIGS/leaf-spine.json" --capture "$1" --json --set "${3:-vpods=null}" \
		--set "workloads=[{\"type\": \"all-reduce\", \"dtype\": \"bf16\", \"algorithm\": \"$2\",
			\"input\": \"$PWD/in{rank}.bin\", \"output\": \"$PWD/$1/sum{rank}.bin\"}]"
	holds out ".ok and .workloads[0].algorithm == \"$2\""
	cat "$1"/sum?.bin >"$1.bin"
}
eight=$(red 'gpu[0-7]' "\"switch_key_file\": \"$PWD/red-switch.key\", \"rekey_after\": 10")
for algorithm in switch ring; do
	all_reduce open-$algorithm $algorithm
	all_reduce $algorithm $algorithm "$eight"
	same open-$algorithm.bin $algorithm.bin
	no_key_in out $algorithm/gpu0_leaf0.pcap
done
input=$(head -c 16 in0.bin | hex_of)
! hex_of switch/gpu0_leaf0.pcap | grep -q "${input:0:16}" || fail "a capture holds plaintext"
# The members' own messages cross the trunks too, and the switch's key does not open those.
tree=0
for capture in switch/leaf0_spine*.pcap; do
	exits 0 decode "$capture" --json
	[[ $(jq -s 'any(.src == .dst)' out) == true ]] || continue
	tree=$((tree + 1))
	exits 0 decode "$capture" --json --key-file red-switch.key
	jq -s . out >opened.json
	holds opened.json 'map(select(has("opened"))) | length > 100 and all(.opened == (.src == .dst))'
done
((tree > 0)) || fail "no trunk has the engines' traffic"
exits 0 decode switch/gpu0_leaf0.pcap --key-file red-switch.key --key-file red.key
[[ ! -s err ]] || fail "it said: $(cat err)"
exits 0 decode switch/gpu0_leaf0.pcap --key-file red-switch.key
says out "$input"
exits 1 decode ring/gpu0_leaf0.pcap --key-file red-switch.key
says err "key mismatch"

exits 0 bench encrypt --runs 1 --duration 2ms --json
holds out 'has("encrypt/forward") and length == 5 and all(.value > 0 and .baseline_value > 0)'
