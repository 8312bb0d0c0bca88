#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# A path that is slow fails nothing, and one that comes back is used at once.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

exits 0 keygen a.key
cat >pod.json <<-END
	{"switches": [{"name": "sw0"}], "accelerators": [{"name": "gpu[0-3]"}],
	 "links": [{"from": "gpu[0-3]", "to": "sw0"}],
	 "vpods": [{"name": "v", "members": "gpu[0-3]", "key_file": "a.key"}],
	 "workloads": [{"type": "read", "bytes": "32KiB"}]}
END
for rate in 1Mbps 100Mbps; do
	exits 0 sim pod.json --set links.0.rate=$rate
	exits 0 sim pod.json --set \
		'switches.0.pipeline=[{"stage": "schedule", "classes": [{"name": "default", "rate": "'$rate'"}]}]'
done
exits 0 sim pod.json --set links.0.rate=1kbps
exits 0 sim pod.json --set links.0.delay=1ms --set links.0.credits=1

# Hellos have gone unanswered for a long time when the link returns, just inside the timeout.
exits 0 sim "$CONFIGS/two-planes.json" --seed 21 --set 'faults=[
	{"at": "13.899us", "link": "gpu1:sw1", "do": "silence"},
	{"at": "20.576us", "node": "sw0", "do": "stall"},
	{"at": "39500us", "link": "gpu1:sw1", "do": "up"}]'
