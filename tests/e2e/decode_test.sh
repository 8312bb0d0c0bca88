#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# decode and encode.
# shellcheck source=tests/decode/traces.sh
source "$(dirname "$0")/../decode/traces.sh"
need gzip zstd lz4 xz bzip2

for name in basics errors masks; do
	exits 0 encode "$SAMPLES/$name.jsonl" "new/$name.pcap"
	transactions "$SAMPLES/$name.pcap" >stored
	transactions "new/$name.pcap" >fresh
	same stored fresh
done
basics=new/basics.pcap
transactions $basics >wanted
exits 0 decode $basics
says out "Write            0    1    0  0 0x1000           12 data=48656c6c6f2c20706f642100"
exits 0 decode $basics --flits
says out "DL message negotiation" "request sector=0 cmd=40" "message=credits_complete"
exits 0 decode $basics --flits --json
jq -s '[.[].halves[]] | [(map(.fields[]? | select(.type == "request")), map(select(.type == "byte_enables"))) | length]' out >counts
holds counts '. == [10, 6]'

# Pipes and gzip, both ways.
gzip <$basics | "$FLITWAY" decode - --json | "$FLITWAY" encode - - --mtu 1500 >piped.pcap
transactions piped.pcap >got
same wanted got

# Each kind of compression, with no program to fall back on.
for packer in gzip zstd lz4 xz bzip2; do
	$packer -c <$basics >packed
	PATH=/nowhere "$FLITWAY" decode - --json <packed >unpacked
	exits 0 decode $basics --json
	same out unpacked
	head -c -9 packed >short
	cp packed damaged
	flip damaged $(($(stat -c %s packed) / 2))
	for file in short damaged; do
		if "$FLITWAY" decode $file >out 2>err; then fail "$file $packer data was accepted"; fi
		says err "$file: "
	done
done
gzip <$basics >packed
flip packed $(($(stat -c %s packed) - 8))
exits 1 decode packed
says err "packed: " "damaged"
exits 1 decode - < <(cat packed)
says err "standard input: " "damaged"
# A trace keeps a copy of a pipe, and checks that.
exits 1 sim "$POD" --trace - < <(cat packed)
says err "standard input: " "damaged"

# What a pod sends over a link that loses, repeats and reorders, with its replays.
exits 0 sim "$POD" --capture lossy --capture-links gpu0:sw0 --json \
	--set 'workloads=[{"type":"write","bytes":"1MiB"},{"type":"read","bytes":"64KiB","after":"write0"}]' \
	--set 'links.0.impair={"loss":0.03,"duplicate":0.03,"reorder":0.03,"ber":1e-7}'
holds out '.links[0].replays > 10'
sent=$(jq '.links[0].transactions' out)
exits 0 decode lossy/gpu0_sw0.pcap --json
(($(wc -l <out) == sent)) || fail "$(wc -l <out) transactions were decoded, and $sent sent"
[[ ! -s err ]] || fail "it said: $(cat err)"

# A coded link: FEC repairs the last flit's header, but not sixteen symbols.
exits 0 sim "$POD" --trace "$SAMPLES/basics.jsonl" --set links.0.fec=true --capture . --capture-links gpu0:sw0
transactions gpu0_sw0.pcap >clean
says clean 48656c6c6f
last_flit=$(($(stat -c %s gpu0_sw0.pcap) - 680))
flip gpu0_sw0.pcap $((last_flit + 625))
transactions gpu0_sw0.pcap >got
same clean got
says err "1 of the flits had errors that FEC corrected"
for symbol in {0..14}; do flip gpu0_sw0.pcap $((last_flit + 5 * symbol)); done
exits 1 decode gpu0_sw0.pcap
says out "bad CRC"

# rewrite LINK_TYPE HEADER TRAILER [SNAP]: the same frames behind another header.
rewrite() {
	local offset=24 length whole
	pcap_header "$1"
	while ((offset < $(stat -c %s $basics))); do
		length=$(od -An -tu4 -j $((offset + 8)) -N4 $basics)
		{ bytes "$2" && tail -c +$((offset + 31)) $basics | head -c $((length - 14)) && bytes "$3"; } >frame || true
		whole=$(stat -c %s frame)
		record_header "${4:-$whole}" "$whole"
		head -c "${4:-$whole}" frame
		offset=$((offset + 16 + length))
	done
}
macs=020000000001020000000002
for form in "1 ${macs}88b5 deadbeef" "1 ${macs}8100000588b5" "1 ${macs}88a800058100000688b5" \
	"113 000000010006020000000002000088b5" "276 88b5000000000001000100060200000000020000"; do
	read -r type header trailer <<<"$form"
	rewrite "$type" "$header" "$trailer" >form.pcap
	transactions form.pcap >got
	same wanted got
done

rewrite 1 ${macs}88b5 '' 96 >snapped.pcap
exits 1 decode snapped.pcap
says err "snap length of 96"
[[ ! -s out && $(wc -l <err) == 1 ]] || fail "the snap length was not said once: $(cat out err)"
exits 1 sim "$POD" --trace snapped.pcap
says err "snap length of 96"

rewrite 101 '' '' >raw_ip.pcap
exits 0 decode raw_ip.pcap
says err "no flits in 13 packets of link type 101 (Raw IP)"

size=$(stat -c %s $basics)
head -c -10 $basics >cut.pcap
exits 1 decode cut.pcap --json
says err "cut.pcap: record 13, at offset $((size - 688)), is cut off"
(($(wc -l <out) == 10)) || fail "the whole records were not used"
head -c 24 $basics >header.pcap
exits 0 decode header.pcap
says err "0 packets"
: >empty
exits 2 decode empty
says err "empty: the file is empty"
exits 2 decode "$POD"
says err "not a capture"
exits 2 decode .
says err "Is a directory"

cp $basics broken.pcap
flip broken.pcap $((size - 100))
exits 1 decode broken.pcap --json
jq -s . out >list
holds list 'length == 11 and (.[-1] | .kind == "violation" and .frame == 13 and .cause == "bad CRC")'

# Nothing is lost to a bad line, or to an output that is the input.
printf '\n{"command": "Read", "src": 0, "dst": 1, "length": 4}\n' >bad.jsonl
cp $basics kept.pcap
exits 2 encode bad.jsonl kept.pcap
says err 'bad.jsonl: line 2: "address" is missing'
same $basics kept.pcap
[[ -z $(find . -name '.*kept.pcap') ]] || fail "a draft was left behind"
cp "$SAMPLES/basics.jsonl" mine.jsonl
ln -s mine.jsonl soft
ln mine.jsonl hard
for name in mine.jsonl soft hard fresh.d/../mine.jsonl; do
	exits 2 encode mine.jsonl $name
	says err "overwrite"
done
# shellcheck disable=SC2094 # That is what must be refused.
exits 2 encode - mine.jsonl <mine.jsonl
same mine.jsonl "$SAMPLES/basics.jsonl"
exits 2 encode mine.jsonl /dev/full
says err "No space left"
