#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# A switch's cores share collectives on real threads: plain, and keyed through a rekey and a restart.
# shellcheck source=tests/security/keys.sh
source "$(dirname "$0")/../security/keys.sh"

cat >pod.json <<-END
	{"switches": [{"name": "sw0", "cores": 3}], "accelerators": [{"name": "gpu[0-3]"}], "outage": "20s",
	 "links": [{"from": "gpu[0-3]", "to": "sw0", "timeout": "5s"}],
	 "workloads": [{"type": "all-reduce", "count": 100001, "repeat": 5},
	               {"type": "all-gather", "count": 20001, "repeat": 5}]}
END
all_right='all(.workloads[]; .ok and .finished and .corrupt == 0)'

exits 0 run pod.json --json
holds out "$all_right and .switches[0].reduced_bytes == 5 * 4 * 400004"

exits 0 run pod.json --json --set "$(red 'gpu[0-3]')" --set 'faults=[
	{"at": "2ms", "vpod": "red", "do": "rekey"},
	{"at": "4ms", "node": "sw0", "do": "crash"}, {"at": "5ms", "node": "sw0", "do": "restart"}]'
holds out "$all_right and .switches[0].engine_integrity_failures == 0"
