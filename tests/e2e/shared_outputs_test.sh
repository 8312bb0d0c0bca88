#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# A second process is refused an output that a first one has, and leaves that file alone.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

echo '{"switches": [{"name": "sw0"}], "accelerators": [{"name": "gpu[0-1]"}],
       "links": [{"from": "gpu[0-1]", "to": "sw0"}],
       "workloads": [{"type": "all-reduce", "count": 16, "output": "sum{rank}.bin"}]}' >pod.json
"$FLITWAY" run pod.json --serve --control "$PWD/control" --telemetry t.csv --report page.html \
	--dump memory --capture links >first.out 2>&1 &
first=$!
until [[ -f t.csv ]] && grep -q gpu0 t.csv; do sleep 0.05; done

for output in '--telemetry t.csv:t.csv' '--report page.html:page.html' '--dump memory:gpu0.bin' \
	'--capture links:gpu0_sw0.pcap'; do
	# shellcheck disable=SC2086
	exits 2 sim pod.json --set 'workloads.0.output=other{rank}.bin' ${output%:*}
	says err "${output#*:}" "another process"
done
exits 2 sim pod.json
says err sum0.bin "another process"

kill $first
wait $first
says t.csv time_us,link gpu1
says page.html '</html>'
exits 0 decode links/gpu0_sw0.pcap
exits 0 sim pod.json --telemetry t.csv --report page.html --dump memory --capture links
