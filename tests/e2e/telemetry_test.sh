#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# --telemetry, and how it and --report treat their files.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

cp "$CONFIGS/burst.json" pod.json
quick=(pod.json --set workloads.0.bytes=1MiB --set workloads.0.start=80us)

# rows FILE: the CSV as a JSON array of objects, in ./rows.
rows() {
	jq -Rn '(input | split(",")) as $keys | [inputs | split(",") |
		[$keys, map(tonumber? // .)] | transpose | map({(.[0]): .[1]}) | add]' "$1" >rows
}

# totals FILE STEP: each port's bytes and stalls in steps of so many us, and its queue at their ends.
totals() {
	awk -F, -v step="$2" 'NR > 1 {
		key = int($1 / step) " " $2 " " $3; tx[key] += $4; rx[key] += $5; queue[key] = $6; stalls[key] += $7
	} END { for (key in tx) if (tx[key] + rx[key]) print key, tx[key], rx[key], queue[key], stalls[key] }' "$1" | sort
}

echo "sampling changes no result and no frame"
exits 0 sim "${quick[@]}" --set links.2.impair.loss=0.02 --json --capture plain
mv out plain.json
exits 0 sim "${quick[@]}" --set links.2.impair.loss=0.02 --json --capture sampled \
	--telemetry new/folder/lossy.csv --report other/page.html
cmp plain.json out
diff -r plain sampled
[[ ! -s err ]] || fail "it wrote to stderr: $(<err)"
tail -n +2 new/folder/lossy.csv | sort -c -s -t, -k1,1n

echo "a burst of 10 us shows where and when it was"
seq 100000 >ports.csv
exits 0 sim "${quick[@]}" --json --telemetry ports.csv
mv out report.json
grep -E '^time_us|,gpu4:leaf1,leaf1,' ports.csv >victim.csv
rows victim.csv
# Its first microsecond goes partly to the hellos.
holds rows 'map(select(.tx_bytes * 8 / 1000 > 100) | .time_us) | length >= 9 and min == 301 and max <= 310'
holds rows 'all(.time_us >= 300 and .lost == 0) and (map(.queue) | max > 200 and last == 0)'
# The report also counts the few flits that brought the link up.
holds rows "$(jq '.links[] | select(.name == "gpu4:leaf1") | .ends.leaf1.payload_flits' report.json) -
	(map(.tx_bytes) | add) / 640 | . >= 0 and . < 20"
[[ $(tail -n 1 ports.csv) == *,* ]] || fail "the old file's end is still there"

echo "a longer interval is the sum of its microseconds, stalls included"
exits 0 sim "${quick[@]}" --set links.1.credits=48 --set links.1.mtu=2600 --telemetry fine.csv
exits 0 sim "${quick[@]}" --set links.1.credits=48 --set links.1.mtu=2600 --telemetry coarse.csv \
	--telemetry-interval 7us
diff <(totals fine.csv 7) <(totals coarse.csv 7)
awk -F, 'NR > 1 { stalls += $7; starved += $8 } END { exit !(stalls && starved) }' fine.csv
exits 0 sim "${quick[@]}" --telemetry odd.csv --telemetry-interval 1025ns
says odd.csv "300.325,gpu4:leaf1,"

echo "a restart in mid-interval loses no bytes"
exits 0 sim "$CONFIGS/two-planes.json" --set 'faults=[{"at": "30us", "node": "sw0", "do": "restart"}]' \
	--set 'workloads=[{"type": "write", "bytes": "2MiB"}]' --telemetry restart.csv --telemetry-interval 20us --json
rows restart.csv
holds rows "$(jq '.links[] | select(.name == "gpu0:sw0") | .ends.sw0.payload_flits' out) -
	(map(select(.link == \"gpu0:sw0\" and .node == \"sw0\").tx_bytes) | add) / 640 | . >= 0 and . < 20"

echo "an idle pod has no rows"
exits 0 sim pod.json --set 'workloads=[]' --set 'faults=[]' --duration 10ms --telemetry idle.csv
[[ $(wc -l <idle.csv) == 1 ]] || fail "idle ports were written: $(head idle.csv)"

echo "run: all that was sent was received"
exits 0 run "$CONFIGS/processes.json" --set workloads.0.bytes=256KiB --set workloads.1.bytes=256KiB \
	--telemetry run.csv --telemetry-interval 10us --report run.html
awk -F, '$3 == "gpu0" { sent += $4 } $2 == "gpu0:sw0" && $3 == "sw0" { received += $5 }
	END { exit !(sent > 524288 && (sent - received) ^ 2 < 6400 ^ 2) }' run.csv
says run.html "</html>"

echo "a full disk, or a reader that leaves, ends the file; the run goes on, and is reported as failed"
only_the_output_failed() {
	holds out '(.ok | not) and (.error | contains("/dev/full: cannot be written")) and
		(.workloads | length > 0 and all(.ok))'
}
exits 2 sim "${quick[@]}" --json --telemetry /dev/full --report whole.html
only_the_output_failed
says err "/dev/full: cannot be written: No space left on device"
says whole.html FAILED "/dev/full: cannot be written"
says whole.html "</html>"
exits 2 run pod.json --set 'workloads=[]' --set 'faults=[]' --duration 1s --telemetry /dev/full
says err "No space left on device; the telemetry ends here, and the run goes on"
exits 2 sim "${quick[@]}" --json --report /dev/full
only_the_output_failed
says err "/dev/full: cannot be written: No space left on device"
(ulimit -f 9 && exits 2 sim "${quick[@]}" --telemetry cut.csv)
says out "FAILED after"
[[ $(wc -l <cut.csv) -gt 100 ]] || fail "the rows that fitted are gone"
cmp cut.csv <(head -n "$(wc -l <cut.csv)" ports.csv)
exits 2 sim pod.json --telemetry >(head -c 1 >/dev/null)
says out "FAILED after"
exits 2 sim "${quick[@]}" --json --report failed.html \
	--set 'switches.0.pipeline=[{"stage": "mirror", "file": "/dev/full"}]'
only_the_output_failed
says failed.html FAILED "/dev/full: cannot be written"

echo "bad options are refused before the run, and old files are kept"
refused() {
	exits 2 sim pod.json "${@:2}"
	says err "$1"
	[[ ! -s out ]] || fail "it ran"
}
ln -s pod.json alias
for option in --telemetry --report; do
	refused "$option: the output alias would replace the pod file" "$option" alias
	refused "is a folder" "$option" plain
	refused "name is empty" "$option" ""
	refused "cannot be -" "$option" -
	refused "pod.json" "$option" pod.json/file
done
refused "would replace another output" --telemetry same --report ./same
refused "would replace another output" --report dump/gpu0.bin --dump dump
refused "pod.json" --telemetry ports.csv --report pod.json/page.html
says ports.csv "300,gpu4:leaf1,leaf1,"
refused "999ns is not from 1us to 10s" --telemetry x.csv --telemetry-interval 999ns
refused "is not from" --telemetry x.csv --telemetry-interval 100
refused "--telemetry-interval" --telemetry x.csv --telemetry-interval 1MB
refused "needs --telemetry FILE or --report FILE" --telemetry-interval 1us
cmp pod.json "$CONFIGS/burst.json"
