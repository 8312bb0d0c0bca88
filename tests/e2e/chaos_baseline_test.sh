#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# A pod whose enabled links leave a workload no path fails before any seed is tried.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

echo '{"switches": [{"name": "sw0"}], "accelerators": [{"name": "gpu[0-2]"}],
       "links": [{"from": "gpu[0-1]", "to": "sw0"}, {"from": "gpu2", "to": "sw0", "enabled": false}],
       "workloads": [{"type": "write", "bytes": "4KiB"}]}' >pod.json
exits 1 sim pod.json --chaos 2 --json
holds out '(.ok | not) and .seeds == 0 and .failures[0].invariant == "survival"'
exits 0 sim pod.json --chaos 2 --set links.1.enabled=true
