#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# A second implementation of the wire format reads what flitway sends, and finds nothing wrong.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

need python3

# Writes and reads cross a region of the address cache, and some requests are refused.
# The window is smaller than the span: a write that overlaps an unanswered one would be long.
cat >pod.json <<'END'
{"switches": [{"name": "sw[0-1]", "pipeline": [{"stage": "filter", "rules":
                [{"match": {"vc": 3}, "action": "deny"}]}]}],
 "accelerators": [{"name": "gpu[0-1]", "id": 700}],
 "links": [{"from": "gpu0", "to": "sw0"}, {"from": "sw0", "to": "sw1"}, {"from": "gpu1", "to": "sw1"}],
 "workloads": [{"type": "write", "from": "gpu0", "bytes": 768000, "address": "960KiB", "span": "128KiB",
                "window": 384},
               {"type": "write", "bytes": 10000, "size": 100, "address": "3MiB", "vc": 1},
               {"type": "read", "bytes": 25600, "address": "2MiB", "span": "1MiB"},
               {"type": "atomic", "count": 50, "op": "cas", "compare": 0, "width": 16, "vc": 2},
               {"type": "read", "from": "gpu0", "bytes": 1280, "size": 128, "address": "2MiB", "vc": 3}]}
END

# read_by_model MTU IMPAIRMENT LINK
read_by_model() {
	local link refusals=0 settings=()
	for link in 0 1 2; do
		settings+=(--set "links.$link.mtu=$1" --set "links.$link.impair=$2")
	done
	exits 1 sim pod.json --json --capture captures "${settings[@]}"
	holds out '[.workloads[].failed] == [0, 0, 0, 0, 10]'
	holds out "($2 != {}) == all(.links[]; .replays > 0)"

	python3 "$WIRE/model.py" decode "captures/$3.pcap" >lines ||
		fail "$*: $(grep -m3 violation lines)"
	jq -s 'map(del(.data))' lines >seen.json
	# Each of the six connections on those channels begins with a hello, which is answered as a read is.
	holds seen.json 'map(select(.vc < 3).command) | group_by(.) | map({(.[0]): length}) | add ==
		{WriteFull: 3000, Write: 200, WriteResponse: 3200, Read: 200, AtomicR: 100,
		 WriteMsg: 6, ReadResponse: 306}'
	holds seen.json '[.[] | select(.command == "WriteFull") | [.src, .dst, .address]] |
		unique | length == 512 and .[-1] == [700, 701, "0xfff00"]'

	# Only the long form of a response has a source, and room for a token.
	[[ $3 != gpu0_sw0 ]] || refusals=10
	holds seen.json "(map(select(.status == 6)) | length) == $refusals and
		all(.[] | select(.kind == \"response\"); has(\"src\"))"
	exits 0 decode "captures/$3.pcap" --flits --json
	(($(grep -o short_request out | wc -l) > 3000)) || fail "$*: few requests are short"
}

# Each kind of link chooses the cache's rows in its own way.
lossy='{"loss": 0.02, "duplicate": 0.02, "reorder": 0.02, "ber": 2e-6}'
read_by_model 1500 '{}' gpu1_sw1
read_by_model 9000 '{}' gpu0_sw0
read_by_model 1500 "$lossy" gpu0_sw0
read_by_model 9000 "$lossy" sw0_sw1
