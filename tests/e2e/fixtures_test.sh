#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# What release 0.1.0 wrote still opens, decodes and plays as it did there.
# shellcheck source=tests/decode/traces.sh
source "$(dirname "$0")/../decode/traces.sh"

cp "$SOURCE"/tests/fixtures/0.1.0/* .
chmod 600 ./*.key

# decodes_to FILE ARGUMENT...
decodes_to() {
	exits 0 decode "${@:2}"
	same "$1" out
}

decodes_to plain.decoded.txt plain.pcap.gz
decodes_to keyed.sealed.jsonl keyed.pcap.gz --json
for name in plain paths collective; do
	decodes_to $name.decoded.jsonl $name.pcap.gz --json
done
for name in keyed keyed-collective; do
	decodes_to $name.decoded.jsonl $name.pcap.gz --json --key-file test.key
done
decodes_to keyed-collective.decoded.jsonl keyed-collective.pcap.gz --json --key-file test-switch.key

for pod in plain paths keyed; do
	exits 0 sim $pod.json --trace trace.jsonl --trace-out outcome.jsonl --expect golden.jsonl
	same golden.jsonl outcome.jsonl
	for trace in plain.pcap.gz paths.pcap.gz encoded.pcap.gz keyed.decoded.jsonl; do
		exits 0 sim $pod.json --trace $trace --trace-out outcome.jsonl
		# Each lists the requests in the order in which they crossed its link.
		same <(sort played.jsonl) <(sort outcome.jsonl)
	done
done

# Raw frames come from a peer that compares no pod files.
for name in plain encoded; do
	exits 0 sim plain.json --trace $name.pcap.gz --set workloads.0.raw=gpu0:sw0 --dump dump
	od -Ax -tx1 dump/gpu1.bin >memory.txt
	same $name.raw.txt memory.txt
done

# A capture of today's has the tokens of its own run, and plays all the same.
jq '.links = [{from: "gpu0", to: "sw0"}, {from: "gpu1", to: "sw0", count: 2}]' plain.json >forked.json
for pod in plain forked; do
	exits 0 sim $pod.json --trace trace.jsonl --capture today --seed 2
	exits 0 sim $pod.json --trace today/gpu0_sw0.pcap --set workloads.0.raw=gpu0:sw0 --dump dump
	od -Ax -tx1 dump/gpu1.bin >memory.txt
	same plain.raw.txt memory.txt
done

exits 0 sim keyed-collective.json --json
flawless out
exits 0 check vpod.export.json --json
same vpod.export.json out

# That release wrote an empty list of vpods for an open pod. The message gives the upgrade step.
exits 2 check open.export.json
says err '"vpods" is empty' "leave it out for an open pod"
jq 'del(.vpods | select(. == []))' open.export.json >upgraded.json
exits 0 check upgraded.json --json
holds out ". == $(<upgraded.json)"
exits 0 sim upgraded.json --json
flawless out
