#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Against a second implementation of the wire.
# shellcheck source=tests/decode/traces.sh
source "$(dirname "$0")/../decode/traces.sh"

need python3 tshark mergecap
model() { python3 "$WIRE/model.py" decode "$1" | jq -cS .; }

mkdir other
python3 "$WIRE/generate.py" other 7
for capture in "$WIRE"/*.pcap other/*.pcap; do
	jq -cS . "${capture%.pcap}.jsonl" >wanted
	transactions "$capture" >full
	jq -c 'del(.attr, .meta, .asi, .offset, .last)' full >got
	same wanted got
	for lines in wanted full; do
		exits 0 encode $lines again.pcap
		model again.pcap >got
		same wanted got
	done
done
tshark_agrees other/replays.pcap

# The model also reads a real link, and what a mirror makes of it.
exits 0 sim "$POD" --trace other/mixed.pcap --capture pod --dump memory --json \
	--set 'switches.0.pipeline=[{"stage":"mirror","file":"'"$PWD"'/mirror.pcap"}]'
holds out '.workloads[0] | .completed == 112 and .skipped == 112'
for capture in pod/gpu0_sw0.pcap mirror.pcap; do
	hellos=$(transactions $capture | grep -c '"meta":240')
	(($(model $capture | wc -l) == 224 + 2 * hellos)) || fail "the model does not read $capture"
done

# Memory holds what the writes and additions imply, however the trace gets there.
jq -r 'def number: explode | reduce .[] as $digit (0; . * 16 + ($digit % 32 + 9) % 25);
	def octets: [range(0; length; 2) as $at | .[$at:$at + 2] | number];
	select(.kind == "request" and .data) | (.address[2:] | number) as $start | (.data | octets) as $data |
	(.byte_enables // "" | octets) as $enables | . as $request | range($start; $start + .length) |
	select($enables == [] or ($enables[. % 256 / 8 | floor] / pow(2; . % 8) | floor) % 2 == 1) |
	"\($request.dst) \(.) \($data[. - $start + $start % 64]) \($request.command) \(. - $start)"' other/mixed.jsonl |
	awk '{ key = $1 " " $2; sum = $4 ~ /Atomic/ ? memory[key] + $3 + ($5 > 0) * carry : $3
	       memory[key] = sum % 256; carry = sum > 255 }
	     END { for (key in memory) if (memory[key]) print key, memory[key] }' | sort >implied
dumped() {
	for id in 1 2 3; do
		{ cmp -l -n $((4 << 20)) "memory/gpu$id.bin" /dev/zero || true; } |
			awk -v id=$id '{ print id, $1 - 1, int($2 / 100) * 64 + int($2 / 10) % 10 * 8 + $2 % 10 }'
	done | sort
}
[[ -s implied ]] || fail "the trace writes nothing"
same implied <(dumped)
mergecap -w merged.pcapng pod/*.pcap
for way in "run --trace other/mixed.pcap" "sim --trace merged.pcapng" "sim --trace other/mixed.jsonl" \
	"sim --trace other/mixed.pcap --set workloads.0.raw=gpu0:sw0"; do
	read -ra words <<<"$way"
	exits 0 "${words[@]}" "$POD" --dump memory
	same implied <(dumped)
done
