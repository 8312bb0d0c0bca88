#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The Wireshark dissector, and the benchmark that uses it.
# shellcheck source=tests/decode/traces.sh
source "$(dirname "$0")/../decode/traces.sh"

need tshark

exits 0 sim "$POD" --capture . --capture-links gpu0:sw0 --set links.0.impair.loss=0.05 --set links.0.fec=true \
	--set 'workloads=[{"type":"write","bytes":"16KiB"},{"type":"read","bytes":1000,"size":100,"after":"write0"},
		{"type":"atomic","op":"cas","compare":0,"count":3,"after":"read1"}]'
tshark_agrees gpu0_sw0.pcap
flip gpu0_sw0.pcap $(($(stat -c %s gpu0_sw0.pcap) - 100))
[[ $(dissected gpu0_sw0.pcap uncorrected -e flitway.dl.parity | wc -l) == 1 ]] || fail "a damaged codeword is not shown"

# A second pass, as the graphical Wireshark makes, shows the same.
[[ $(dissected "$SAMPLES/basics.pcap" txn.address -2 | sed -n 3p) == 0x0000000000001008 ]] ||
	fail "the second pass differs: $(cat tshark.err)"

cp "$SAMPLES/basics.pcap" broken.pcap
flip broken.pcap $(($(stat -c %s broken.pcap) - 100))
[[ $(dissected broken.pcap violation -e frame.number | cut -f2) == 13 ]] || fail "the bad CRC is not shown"

exits 0 bench decode --runs 1 --duration 5ms --json
holds out '.decode | .value > 0 and .baseline_value > 0 and .unit == "MB/s"'
