#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# On real cores, transactions go in runs and frames without CRCs. No capture or cable may show it.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

cat >pod.json <<'END'
{"switches": [{"name": "sw0", "pipeline": [
   {"stage": "mirror", "file": "mirror.pcap", "match": {"address": "0x1400-0x16ff"}}]}],
 "accelerators": [{"name": "gpu[0-1]"}], "links": [{"from": "gpu[0-1]", "to": "sw0"}],
 "workloads": [{"type": "write", "from": "gpu0", "bytes": "1MiB"}]}
END

exits 0 run pod.json --capture captures
exits 0 decode mirror.pcap --json
jq -s . out >mirrored.json
holds mirrored.json 'map(.address) | unique == ["0x1400", "0x1500", "0x1600"]'
exits 0 decode captures/gpu1_sw0.pcap --json
jq -s 'map(select(.command == "WriteFull") | .address)' out >writes.json
holds writes.json 'unique | length == 4096'
exits 0 decode captures/gpu1_sw0.pcap --json --flits
jq -s 'map({flags, fate})' out >flits.json
holds flits.json 'length > 1700 and all(.flags < 128) and all(.fate | test("crc"; "i") | not)'

exits 0 run pod.json --json --set links.0.impair.ber=1e-5
holds out '.workloads[0].verified == 4096 and all(.links[]; .crc_errors > 0 and .violations == 0)'
