#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The simulator's options, its report and its files.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

cat >pod.json <<'END'
{"switches": [{"name": "sw0"}], "accelerators": [{"name": "gpu[0-2]", "memory": "1GiB"}],
 "links": [{"from": "gpu[0-1]", "to": "sw0", "impair": {"loss": 0.02, "ber": 1e-5}},
           {"from": "gpu2", "to": "sw0", "count": 2}],
 "workloads": [{"type": "write", "bytes": "256KiB", "address": "1MiB", "span": "3MiB"},
               {"name": "counter", "type": "atomic", "to": "gpu0", "count": 500, "value": 3, "address": 8}]}
END

exits 0 sim pod.json
says out write0 counter gpu0:sw0 gpu2:sw0:1 ok

exits 0 sim pod.json --json --seed 7 --dump "first run/memory" --capture "first run/captures"
mv out first.json
flawless first.json
holds first.json '[.workloads[] | [.name, .bytes, .completed]] ==
	[["write0", 786432, 3072], ["counter", 8000, 1000]]'
holds first.json '.seconds > 0 and .events == [] and all(.workloads[];
	(.bytes * 8 / .seconds / 1e9 / .gbps - 1 | fabs) < 1e-6 and
	(.latency_us | 0.4 < .p50 and .p50 <= .p99 and .p99 <= .max))'
holds first.json '[.links[].name] == ["gpu0:sw0", "gpu1:sw0", "gpu2:sw0:0", "gpu2:sw0:1"]'
holds first.json 'all(.links[]; .state == "up" and (.ends | keys) == (.name | split(":")[:2]) and
	all(.payload_flits, .crc_errors, .replays, .fec_corrected, .credit_stalls,
		(.ends[] | .gbps, .rtt_us, .frames_lost, .nic_drops); type == "number") and
	.payload_flits == ([.ends[].payload_flits] | add) and
	all(.ends[].limited_by; IN("sender", "rate", "credits", "replay window")))'
holds first.json '[.links[] | .crc_errors > 0 and .replays > 0] == [true, true, false, false]'

# A dump is as long as the memory, and costs only what was written.
dump="first run/memory/gpu0.bin"
[[ $(word_at "$dump" 8) == 3000 && $(stat -c %s "$dump") == $((1 << 30)) ]] || fail "wrong dump"
(($(du -k "$dump" | cut -f1) < 4096)) || fail "the dump is not sparse"
[[ $(cd "first run/captures" && echo *) == "gpu0_sw0.pcap gpu1_sw0.pcap gpu2_sw0_0.pcap gpu2_sw0_1.pcap" ]] ||
	fail "the captures are $(ls "first run/captures")"

# The seed decides every byte, and old outputs are replaced.
exits 0 sim pod.json --json --seed 8 --dump memory --capture captures --set workloads.0.bytes=1MiB
holds out '.workloads[0].bytes == 3145728'
exits 0 sim pod.json --json --seed 8
! cmp -s out first.json || fail "another seed gave the same report"
exits 0 sim pod.json --json --seed 7 --dump memory --capture captures
cmp out first.json
diff -r captures "first run/captures"
cmp -n $((4 << 20)) memory/gpu1.bin "first run/memory/gpu1.bin"

exits 0 sim pod.json --capture some --capture-links sw0:gpu1,gpu2:sw0:1
[[ $(cd some && echo *) == "gpu1_sw0.pcap gpu2_sw0_1.pcap" ]] || fail "the captures are $(ls some)"

# Memory starts as `load` has it.
printf '12345678\x05' >start.bin
exits 0 sim pod.json --set accelerators.0.load=start.bin --dump memory
[[ $(head -c 8 memory/gpu0.bin) == 12345678 && $(word_at memory/gpu0.bin 8) == 3005 ]] ||
	fail "the loaded memory is wrong"

exits 0 sim pod.json --json --set workloads.0.bytes=null --duration 20us
flawless out
holds out '.seconds >= 20e-6 and .workloads[0].seconds < 200e-6 and (.workloads[0].finished | not)'

# A failure is status 1, with the report.
exits 1 sim pod.json --json --set 'switches.0.pipeline=[{"stage": "filter", "rules":
	[{"match": {"from": "gpu1", "command": "atomic"}, "action": "deny"}]}]'
holds out '(.ok | not) and .workloads[0].ok and
	(.workloads[1] | (.ok | not) and .completed == 500 and .failures == {"protection violation": 500})'
exits 1 sim pod.json --json --set links.0.impair.loss=1
holds out '(.ok | not) and [.links[].state] == ["down", "down", "up", "up"]'
says err "gpu0 waits for sw0 on link gpu0:sw0"

# Links that take no time still let the clock move.
"$FLITWAY" topo star --accelerators 2 >pair.json
exits 0 sim pair.json --json --set links.0.rate=unlimited --set links.0.delay=0 \
	--set workloads.0.bytes=null --duration 100ns
flawless out

# Many passes over a small span fail during an outage. That is no reordering.
for up in 47 48 49 52; do
	exits 1 sim pair.json --json --set workloads.0.span=4KiB --set workloads.0.bytes=2MiB \
		--set workloads.0.timeout=200us --set 'faults.0={"at": "5us", "link": "gpu1:sw0", "do": "down"}' \
		--set "faults.1={\"at\": \"${up}us\", \"link\": \"gpu1:sw0\", \"do\": \"up\"}"
	holds out '.workloads[0] | .failed > 0 and .completed > 2000 and .corrupt + .duplicated + .reordered == 0'
done
