#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# installed.sh PREFIX: uses the flitway that is installed there, in the working directory.
# It needs nothing of the checkout, and no tool that a minimal Debian lacks.
set -euo pipefail
trap 'echo "FAILED at installed.sh:$LINENO: $BASH_COMMAND" >&2' ERR

data=$1/share/flitway
flitway() { timeout -s KILL 100 "$program" "$@"; }
program=$1/bin/flitway

flitway run "$data/configs/pod.json" --json >report.json
grep -q '^  "ok": true' report.json
flitway decode "$data/pcap/basics.pcap" >/dev/null
[[ -s $data/flitway.lua && -s $data/pod.schema.json ]]

# across NEAR FAR: a pod whose one link has those ports, which need drivers.
across() {
	flitway run - --json >report.json <<-EOF
		{"accelerators": [{"name": "gpu[0-1]"}], "workloads": [{"type": "write", "bytes": "1MiB"}],
		 "links": [{"from": "gpu0", "to": "gpu1", "ports": {"gpu0": "$1", "gpu1": "$2"}}]}
	EOF
	grep -q '^  "ok": true' report.json
}
across memif:link.sock memif:link.sock
# The caller makes the pair, in a network namespace of its own.
across near far
