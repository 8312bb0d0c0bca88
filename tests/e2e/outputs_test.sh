#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# An output that is written again stays as private as its owner made it, and has one writer at a time.
# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "$0")/../dataplane/processes.sh"

cat >pod.json <<'END'
{"switches": [{"name": "sw0", "pipeline": [{"stage": "collectives"}, {"stage": "mirror", "file": "mirror.pcap"}]}],
 "accelerators": [{"name": "gpu[0-1]"}], "links": [{"from": "gpu[0-1]", "to": "sw0"}],
 "workloads": [{"type": "trace", "file": "trace.jsonl", "output": "golden.jsonl"},
  {"type": "all-reduce", "count": 4, "output": "sum{rank}.npy", "after": "trace0"}]}
END
echo '{"command": "Write", "src": 0, "dst": 1, "address": 0, "data": "5ec2e7"}' >trace.jsonl
outputs=(dump/gpu1.bin capture/gpu0_sw0.pcap golden.jsonl mirror.pcap sum0.npy ports.csv page.html
	encoded.pcap live.pcap)

launch service pod.json --set 'workloads=[]' --set switches.0.pipeline=null --serve --control control \
	--dump late
eventually "the service" test -S control

write_all() {
	exits 0 sim pod.json --dump dump --capture capture --telemetry ports.csv --report page.html
	exits 0 encode trace.jsonl encoded.pcap
	exits 0 ctl --control control capture gpu0:sw0 live.pcap --duration 1ms --wait
}

# all_have FORMAT VALUE: as stat shows it.
all_have() {
	[[ $(stat -Lc "$1" "${outputs[@]}" | sort -u) == "$2" ]] ||
		fail "not all have $2: $(stat -Lc "%n $1" "${outputs[@]}")"
}

umask 027
write_all
all_have %a 640
for pair in 000:600 022:640 077:664; do
	umask "${pair%:*}"
	chmod "${pair#*:}" "${outputs[@]}"
	touch -d @1 "${outputs[@]}"
	write_all
	all_have %a "${pair#*:}"
	[[ -z $(find "${outputs[@]}" ! -newermt @2) ]] || fail "an output was not written again"
done

# A mode means nothing without its owners.
if may_use root; then
	chmod 640 "${outputs[@]}"
	chown 65534:65533 "${outputs[@]}"
	write_all
	all_have %u:%g:%a 65534:65533:640
fi

# A link stays one, and its target keeps its mode.
umask 000
mkdir elsewhere
for output in "${outputs[@]}"; do
	chmod 600 "$output"
	mv "$output" elsewhere
	ln -s "$PWD/elsewhere/${output##*/}" "$output"
done
write_all
all_have %a 600
[[ $(find "${outputs[@]}" -type l | wc -l) == "${#outputs[@]}" ]] || fail "a link was replaced"
[[ -z $(find . -name '.flitway-*') ]] || fail "a draft was left behind"

# While the service captures to a file, each kind of output is refused there, and leaves it alone.
exits 0 ctl --control control capture gpu0:sw0 busy
eventually "the capture" test -s busy
mkdir busy.d
for name in gpu0_sw0.pcap gpu1.bin sum0.npy; do ln busy busy.d/$name; done
for option in "--capture busy.d" "--dump busy.d" "--telemetry busy" "--report busy" "--set workloads.0.output=busy" \
	"--set switches.0.pipeline.1.file=busy" "--set workloads.1.output=busy.d/sum{rank}.npy"; do
	read -ra words <<<"$option"
	exits 2 sim pod.json "${words[@]}"
	says err busy "another process is writing it"
done
exits 2 encode trace.jsonl busy
says err "busy: another process is writing it"
exits 0 ctl --control control capture gpu0:sw0 --stop
exits 0 decode busy
exits 0 encode trace.jsonl busy

# The service writes its dumps only when it ends, but their names are taken from its start.
exits 2 sim pod.json --dump late
says err "late/gpu0.bin: another process is writing it"
stop service TERM
exits 0 sim pod.json --dump late
