#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The trace workload and the mirror stage, in both runtimes.
# shellcheck source=tests/decode/traces.sh
source "$(dirname "$0")/../decode/traces.sh"
need gzip zstd lz4 xz

{
	pcap_header 1
	for lengths in 60 0 9014 "801 785" "96 1500" 92442 262144 1; do
		# shellcheck disable=SC2086 # One or two numbers.
		record_header $lengths
		head -c "${lengths% *}" /dev/urandom
	done
} >packets.pcap
payload=$((60 + 9014 + 801 + 96 + 92442 + 262144 + 1))

# Each request depends on the one before, and there are more of them than the player holds at once.
jq -nc 'range(4500) | {command: "AtomicR", src: (. % 4), dst: 1, vc: (. % 3), address: 8}' >count.jsonl

for mode in sim run; do
	for name in basics errors masks; do
		for form in jsonl pcap; do
			exits 0 $mode "$POD" --trace "$SAMPLES/$name.$form" --trace-out new/got \
				--expect "$SAMPLES/$name.golden.jsonl" --json
			flawless out
			same new/got "$SAMPLES/$name.golden.jsonl"
		done
	done

	exits 0 $mode "$POD" --trace count.jsonl --trace-out got
	jq -s 'map(.data[2:4] + .data[0:2]) | . == unique and length == 4500' got >ordered
	holds ordered .

	gzip <packets.pcap | exits 0 $mode "$POD" --trace - --trace-out got --json \
		--set links.0.mtu=1500 --set accelerators.0.memory=64KiB
	holds out ".workloads[0].bytes == $payload"
	same packets.pcap got

	# The frames of the sample go in, faults and all, and the link works again afterwards.
	raw=(--set workloads.0.raw=gpu0:sw0 --json --dump memory)
	exits 0 $mode "$POD" --trace "$SAMPLES/masks.pcap" "${raw[@]}" \
		--set 'workloads.1={"type":"atomic","count":9,"after":"trace0"}'
	flawless out
	holds out '.links[0] | .state == "up" and .crc_errors + .violations == 0'
	[[ $(od -An -tx8 -j 512 -N8 memory/gpu1.bin) == " ff06ff04ff02ff00" ]] || fail "the writes are missing"
	cp "$SAMPLES/masks.pcap" broken.pcap
	flip broken.pcap $(($(stat -c %s broken.pcap) - 3 * 688 - 100))
	exits 0 $mode "$POD" --trace broken.pcap "${raw[@]}"
	holds out '.links[0].crc_errors == 1'
	[[ $(od -An -tx8 -j 512 -N8 memory/gpu1.bin) == " ffffffffffffffff" ]] || fail "the bad flit was taken"

	exits 0 $mode "$POD" --trace "$SAMPLES/basics.jsonl" --set switches.0.cores=2 \
		--set 'switches.0.pipeline=[{"stage":"mirror","file":"'"$PWD"'/m/{switch}.pcap"},
			{"stage":"mirror","file":"'"$PWD"'/m/reads.pcap","match":{"command":"read"},"sample":2}]'
	transactions m/sw0.pcap | jq -s '(map(select(.meta == 240)) | length) as $hellos |
		group_by(.kind) | map(length - $hellos)' >counts
	holds counts '. == [10, 10]'
	transactions m/reads.pcap | jq -s 'map(.command)' >commands
	holds commands '. == ["Read", "Read"]'
done

# Compressed traces and golden files, stored or piped, are read again for each run.
zstd -q <"$SAMPLES/errors.jsonl" >errors.zst
cat "$SAMPLES"/errors.golden.jsonl{,,} >thrice
lz4 -q <thrice | exits 0 sim "$POD" --trace errors.zst --expect - --set workloads.0.repeat=3 --trace-out got
same thrice got
xz <packets.pcap >packets.xz
lz4 -q <packets.pcap | exits 0 run "$POD" --trace - --expect packets.xz --trace-out got
same packets.pcap got

# A pcapng's interface keeps its name and the length of its checksum, also by way of pcap.
{
	bytes 0a0d0d0a 1c000000 4d3c2b1a 01000000 ffffffff ffffffff 1c000000
	bytes 01000000 28000000 01000000 00000000 02000400 65746837 0d000100 04000000 00000000 28000000
	bytes 06000000 24000000 00000000 00000000 05000000 04000000 04000000 c0ffee00 24000000
} >options.pcapng
exits 0 sim "$POD" --trace options.pcapng --trace-out got.pcapng
same options.pcapng got.pcapng
exits 0 sim "$POD" --trace options.pcapng --trace-out got.pcap
exits 0 sim "$POD" --trace got.pcap --trace-out got.pcapng
[[ $(od -An -v -tx1 got.pcapng | tr -d ' \n') == *0d00010004000000* ]] || fail "if_fcslen was lost"

# Loss changes nothing, and a seed gives the same bytes.
for attempt in first second; do
	exits 0 sim "$POD" --trace packets.pcap --trace-out got --expect packets.pcap --json \
		--set links.0.impair.loss=0.05 --capture $attempt
	same packets.pcap got
done
holds out '.links[0].replays > 0'
same first/gpu1_sw0.pcap second/gpu1_sw0.pcap

# Recorded times are kept, also across a silence that would otherwise be a stall.
exits 0 sim "$POD" --trace "$SAMPLES/masks.pcap" --set workloads.0.timing=recorded --json \
	--set workloads.0.repeat=2 --set workloads.0.warmup=1 --set lifetime=10us --set workloads.0.timeout=10us
holds out '.workloads[0] | .completed == 6 and .seconds > 99e-6 and .seconds < 102e-6'

# The first difference is named.
golden=$SAMPLES/basics.golden.jsonl
differs() {
	exits 1 sim "$POD" --trace "$SAMPLES/basics.jsonl" --expect other --json
	holds out '.ok or .workloads[0].ok | not'
	says err "$1"
}
sed '4s/6f2c/6f2d/; 6s/05/06/' "$golden" >other
differs "other: line 4: data from byte 1 on is 2c207075616c69, not 2d207075616c69, for the request at line 5"
sed '1s/"status": 0/"status": 3/' "$golden" >other
differs "status is 0 (ok), not 3 (decode error)"
head -n 9 "$golden" >other
differs "other ends before the request at line 13"
cat "$golden" "$golden" >other
differs "line 11: the trace has no request left"
exits 1 sim "$POD" --trace "$SAMPLES/errors.jsonl"

# Denied packets are left out, and the others still arrive.
exits 1 sim "$POD" --trace packets.pcap --trace-out got --set accelerators.0.memory=128KiB \
	--set 'switches.0.pipeline=[{"stage":"filter","rules":[{"match":{"address":256},"action":"deny"}]}]'
says err "2 packets of packets.pcap did not arrive whole"
(($(stat -c %s got) == $(stat -c %s packets.pcap) - 2 * 16 - 9014 - 262144)) || fail "others were lost"

# What a cut-off file holds is used.
head -c -10 "$SAMPLES/basics.pcap" >cut.pcap
exits 1 sim "$POD" --trace cut.pcap --trace-out got
says err "record 13" "is cut off"
same got "$golden"
head -c -10 "$SAMPLES/basics.jsonl" >cut.jsonl
exits 1 sim "$POD" --trace cut.jsonl --json
holds out '.workloads[0].completed == 9'
head -c -1 packets.pcap >cut.pcap
exits 1 sim "$POD" --trace cut.pcap --trace-out got
same got <(head -c -17 packets.pcap)
head -c 24 packets.pcap >header.pcap
exits 0 sim "$POD" --trace header.pcap --trace-out got
same got header.pcap

# refuses TEXT ARGUMENT...: before any traffic, and with the old output still there.
refuses() {
	echo old >got
	exits 2 sim "${@:2}"
	says err "$1"
	says got old
}
sed 's/"src": 3/"src": 77/' "$SAMPLES/basics.jsonl" >stranger.jsonl
refuses "stranger.jsonl: line 4: src 77 is unknown" "$POD" --trace stranger.jsonl --trace-out got
echo '{"command": "Read"' | cat "$SAMPLES/basics.jsonl" - >bad.jsonl
refuses "bad.jsonl: line 14" "$POD" --trace bad.jsonl --trace-out got
refuses "bad.jsonl: line 14" "$POD" --trace count.jsonl --expect bad.jsonl --trace-out got
refuses "the file is empty" "$POD" --trace /dev/null
refuses "not a capture" "$POD" --trace "$FLITWAY"
refuses "cannot read missing" "$POD" --trace missing
refuses "needs --trace" "$POD" --trace-out got
refuses "needs a capture" "$POD" --trace count.jsonl --set workloads.0.raw=gpu0:sw0
refuses 'the nearest is "gpu0:sw0"' "$POD" --trace packets.pcap --set workloads.0.raw=gpu0:sw
exits 2 sim "$POD" --trace packets.pcap --trace-out /dev/full
says err "No space left"

cp "$POD" pod.json
mkdir inputs
cp packets.pcap inputs/gpu0_sw0.pcap
ln inputs/gpu0_sw0.pcap inputs/gpu1.bin
ln -s inputs/gpu0_sw0.pcap soft
for output in "--trace-out soft" "--trace-out none/../inputs/gpu1.bin" "--capture inputs" "--dump inputs/." \
	'--set switches.0.pipeline=[{"stage":"mirror","file":"soft"}]' "--trace-out pod.json" \
	"--trace-out got --expect got" "--capture first --trace-out first/gpu2_sw0.pcap"; do
	read -ra words <<<"$output"
	refuses "would replace" pod.json --trace inputs/gpu0_sw0.pcap "${words[@]}"
done
# shellcheck disable=SC2094 # That is what must be refused.
refuses "would replace" pod.json --trace - --trace-out soft <soft
same packets.pcap soft

# What `check` prints is the same pod again.
exits 0 check pod.json --json --set 'workloads=[{"type":"trace","file":"soft","output":"o","to":"gpu0"}]' \
	--set 'switches.0.pipeline=[{"stage":"mirror","file":"m.pcap","sample":"10%"}]'
holds out '.switches[0].pipeline[0].sample == 10 and (.workloads[0] | .from == "gpu1" and .timing == "fast")'
mv out checked.json
exits 0 check checked.json --json
same out checked.json

# In several processes, packets come out where they arrive. A switch needs no file.
star star.json '' '' '{"type": "trace", "file": "packets.pcap"}'
start sw0 star.json --set workloads.0.file=missing
start gpu1 star.json --trace-out arrived.pcap
start gpu0 star.json
completed gpu0 $payload
finish gpu1
finish sw0
same packets.pcap arrived.pcap

# Each process sends its own requests, and compares its own lines.
jq -nc 'range(100) | {command: "AtomicR", src: (. % 2), dst: (1 - . % 2), address: 0}' >two.jsonl
exits 0 sim star.json --trace two.jsonl --trace-out two.golden
for node in sw0 gpu0 gpu1; do start $node star.json --trace two.jsonl --expect two.golden --capture both; done
completed gpu0 400
completed gpu1 400
finish sw0
# Only one of a link's two processes writes its capture, which has both directions.
transactions both/gpu0_sw0.pcap | jq -s 'map(select(.command == "AtomicR") | .src) | unique' >sources
holds sources '. == [0, 1]'
refused star.json --node gpu0 --trace two.jsonl --trace-out got saying "gpu0 is in this one and gpu1 is not"
refused star.json --node sw0 --trace "$SAMPLES/masks.pcap" --set workloads.0.raw=gpu0:sw0 saying "whole pod"
