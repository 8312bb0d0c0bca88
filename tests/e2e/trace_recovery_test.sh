#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# A capture is played as its run's programs meant it: each request once, however often it was seen.
# shellcheck source=tests/decode/traces.sh
source "$(dirname "$0")/../decode/traces.sh"

need mergecap editcap
ADDS=1000

cat >pod.json <<END
{"switches": [{"name": "leaf[0-1]"}, {"name": "spine[0-1]"}], "accelerators": [{"name": "gpu[0-1]"}],
 "links": [{"from": "gpu0", "to": "leaf0"}, {"from": "gpu1", "to": "leaf1", "delay": "500ns"},
  {"from": "leaf[0-1]", "to": "spine[0-1]"}],
 "workloads": [{"type": "atomic", "from": "gpu0", "to": "gpu1", "count": $ADDS}]}
END
cuts=(--set "faults=$(jq -nc '[range(12) | {at: (5e-6 + . * 90e-6 + . * . * 0.37e-6), link: "leaf\(. / 2 | floor % 2):spine\(. % 2)"} |
	.do = "silence", (.do = "up" | .at += 40e-6)]')")

additions_in() { "$FLITWAY" decode --json "$@" | grep -c '"command": "Atomic'; }

adds_up() {
	exits 0 sim pod.json --trace "$1" --dump dump
	[[ $(word_at dump/gpu1.bin 0) == "$ADDS" ]] || fail "$1 adds up to $(word_at dump/gpu1.bin 0)"
}

# All the additions are alike, and the cuts lose both requests and answers.
exits 0 sim pod.json "${cuts[@]}" --capture plain --json
again=$(($(additions_in plain/gpu0_leaf0.pcap) - ADDS))
holds out "$again > 0 and $again < .accelerators[0].recoveries"
mergecap -w merged.pcapng plain/*.pcap
for capture in plain/gpu0_leaf0.pcap plain/gpu1_leaf1.pcap merged.pcapng; do
	adds_up $capture
done

exits 0 keygen key
exits 0 sim pod.json "${cuts[@]}" --capture keyed --set 'vpods=[{"name": "red", "members": "gpu[0-1]", "key_file": "key"}]'
exits 0 decode keyed/gpu0_leaf0.pcap --json --key-file key
mv out opened.jsonl
(($(grep -c '"command": "Atomic' opened.jsonl) > ADDS)) || fail "nothing was sent again under the key"
adds_up opened.jsonl

# Without its first hello, a trace cannot show what a duplicate-detection table means.
tail -n +3 opened.jsonl >late.jsonl
exits 1 sim pod.json --trace late.jsonl
says err "late.jsonl: the request at line" "may be one that was sent again"

# A trunk that was captured from mid-run is played by itself, but not beside its source's link.
exits 0 sim pod.json --capture whole --set 'workloads.0={"type": "write", "from": "gpu0", "to": "gpu1", "bytes": "2MiB"}'
editcap whole/leaf0_spine0.pcap trunk.pcap 1-100
exits 0 sim pod.json --trace trunk.pcap
mergecap -w merged.pcapng whole/gpu0_leaf0.pcap trunk.pcap
exits 2 sim pod.json --trace merged.pcapng
says err "requests of ID 0 are on several links"

# A denial ends a keyed epoch, so the reads around it are sent again. They are played once.
cat >denying.json <<-END
	{"switches": [{"name": "sw0", "pipeline": [{"stage": "filter",
	   "rules": [{"match": {"command": "write"}, "action": "deny"}]}]}],
	 "accelerators": [{"name": "gpu[0-1]"}], "links": [{"from": "gpu[0-1]", "to": "sw0"}],
	 "vpods": [{"name": "v", "members": "gpu[0-1]", "key_file": "denying.key"}]}
END
cat >denied.jsonl <<-END
	{"command": "Read", "src": 0, "dst": 1, "address": 0, "length": 8}
	{"command": "Write", "src": 0, "dst": 1, "address": 256, "length": 8}
	{"command": "Read", "src": 0, "dst": 1, "address": 512, "length": 8}
END
exits 0 keygen denying.key
exits 1 sim denying.json --trace denied.jsonl --capture denied
exits 0 decode denied/gpu0_sw0.pcap --key-file denying.key --json
mv out denied.decoded.jsonl
exits 0 sim denying.json --set 'switches.0.pipeline=[]' --trace denied.decoded.jsonl --trace-out again.jsonl
same <(jq -r .address again.jsonl) <(printf '%s\n' 0x0 0x100 0x200)
