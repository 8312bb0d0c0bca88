#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# A wrong pod file starts nothing in any command, and a right one means the same however it is saved.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

cat >pod.json <<'END'
{
  "version": 1,
  "switches": [{"name": "sw0"}],
  "accelerators": [{"name": "gpu[0-3]", "memory": "16MiB"}],
  "links": [{"from": "gpu[0-3]", "to": "sw0"}],
  "workloads": [{"type": "write", "pattern": "all-to-all", "bytes": "64KiB"}]
}
END

# refused TEXT...: every command refuses bad.json, and says each text.
refused() {
	local command
	for command in check "sim --dump made" "run --dump made"; do
		# shellcheck disable=SC2086 # a command with its options
		exits 2 $command bad.json
		says err bad.json "$@"
		[[ ! -s out && ! -e made ]] || fail "$command started something"
	done
}

# edit SED_SCRIPT: makes bad.json.
edit() { sed "$1" pod.json >bad.json; }

edit '5p' && refused bad.json:6 links
edit 's/"to": "sw0"/&, "mtu": 1500, "mtu": 9000/' && refused bad.json:5 mtu
edit 's/"16MiB"}/&, {"name": "gpu3"}/' && refused bad.json:4 accelerators.1 gpu3
edit 's/"to": "sw0"/&, "mut": 1500/' && refused bad.json:5 links.0.mut '"mtu"'
edit 's/"to": "sw0"/"to": "sw1"/' && refused bad.json:5 sw1
edit 's/"to": "sw0"/&, "delay": "1d"/' && refused links.0.delay 1d
edit 's/"64KiB"/"50us"/' && refused bad.json:6 workloads.0.bytes 50us
edit '4s/0-3/0-999999999/' && refused accelerators.0.name
edit '3s/,$//' && refused bad.json:4
head -c 100 pod.json >bad.json && refused bad.json:4
: >bad.json && refused empty
printf '[%.0s' {1..10000} >bad.json && refused nest
for mark in '' '\xff\xfe'; do
	{ printf %b "$mark" && iconv -t UTF-16LE pod.json; } >bad.json && refused UTF-16
done

# One parser serves the file and --set.
understood() {
	exits 0 check pod.json --json --set "$1"
	holds out "$2"
}
understood accelerators.0.memory=1MB '.accelerators[0].memory == "1MB"'
understood accelerators.0.memory=1048576 '.accelerators[0].memory == "1MiB"'
understood links.0.rate=25GBps '.links[0].rate == "200Gbps"'
understood links.0.rate=25Gbps '.links[0].rate == "25Gbps"'
understood links.0.delay=1e3us '.links[0].delay == "1ms"'
edit 's/"to": "sw0"/&, "delay": 100/'
exits 0 check bad.json
says out 100s
for command in check sim run; do
	exits 2 "$command" pod.json --set workloads.0.bytes=50us
	says err workloads.0.bytes 50us
done

{ printf '\xef\xbb\xbf' && sed 's/$/\r/' pod.json; } >windows.json
tr '\n' '\r' <pod.json >returns.json
sed 's|"}]|",},]|; s|$| // a "comment"|; 1s|^|/* and\nanother */|' pod.json | head -c -1 >commented.json
for command in check sim; do
	exits 0 "$command" pod.json --json
	mv out plain
	for file in windows.json returns.json commented.json; do
		exits 0 "$command" "$file" --json
		cmp plain out
	done
	exits 0 "$command" - --json <windows.json
	cmp plain out
done
