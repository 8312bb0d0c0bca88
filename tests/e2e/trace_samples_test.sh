#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Captures from real tools cross a pod unchanged.
# shellcheck source=tests/decode/traces.sh
source "$(dirname "$0")/../decode/traces.sh"

need_samples
need tshark

# packets CAPTURE: all that Wireshark knows of each.
packets() {
	tshark -n -r "$1" -o frame.generate_md5_hash:TRUE -T fields -e frame.encap_type -e frame.time_epoch \
		-e frame.len -e frame.cap_len -e frame.md5_hash 2>tshark.err
}
for capture in "$SHARED"/samples/*.pcap*; do
	for mode in sim run; do exits 0 $mode "$POD" --trace "$capture" --trace-out $mode.out; done
	same sim.out run.out
	cmp -s "$capture" sim.out || same <(packets "$capture") <(packets sim.out || echo unreadable)
done
