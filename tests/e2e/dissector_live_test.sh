#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# What tcpdump sees of a link in mid-run, on a veth pair in a namespace that ends with the test.
if [[ ${1:-} != inside ]]; then
	unshare --net ip link add type veth 2>/dev/null || exit 77
	exec unshare --net bash "$0" inside
fi
# shellcheck source=tests/decode/traces.sh
source "$(dirname "$0")/../decode/traces.sh"

need tcpdump tshark

ip link add left mtu 9000 up type veth peer name right mtu 9000
ip link set right up
star pod.json "$(ports gpu0 left right), \"rate\": \"200Mbps\"" '' '{"type": "write"}'
launch whole pod.json
under_way() { (($(ip -j -s link show left | jq '.[0].stats64.rx.bytes') > 2000000)); }
eventually "traffic" under_way
timeout 30 tcpdump -i left -B 65536 -c 250 -w - 2>tcpdump.err >live.pcap || fail "tcpdump: $(cat tcpdump.err)"
stop whole INT

exits 0 decode live.pcap
says err "skipped for want of a clean start"
tshark_agrees live.pcap
