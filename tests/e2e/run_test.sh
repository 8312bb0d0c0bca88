#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# A whole pod in one process.
# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "$0")/../dataplane/processes.sh"

star pod.json

# Copies do not meet each other, whatever their cores and user.
as_nobody ordinary
launcher_of[one_cpu]="taskset -c $(grep -Po 'Cpus_allowed_list:\s*\K\d+' /proc/self/status)"
launch plain pod.json
launch ordinary pod.json
launch one_cpu pod.json --set switches.0.cores=2
launch two_cores pod.json --set switches.0.cores=2 --set links.0.mtu=1500
for name in plain ordinary one_cpu two_cores; do
	completed "$name" 2097152
done

# Bad cables lose nothing: 8 accelerators each add 1 to one counter 10,000 times.
cat >impaired.pod <<'END'
{"version": 1, "switches": [{"name": "sw0"}], "accelerators": [{"name": "gpu[0-8]"}],
 "links": [{"from": "gpu[0-8]", "to": "sw0",
            "impair": {"loss": 0.01, "duplicate": 0.01, "reorder": 0.01, "ber": 1e-6}}],
 "workloads": [{"type": "write", "bytes": "1MiB", "address": 4096},
               {"type": "atomic", "op": "add", "from": "gpu[1-8]", "to": "gpu0", "count": 10000}]}
END
launch impaired impaired.pod --dump memory
completed impaired $((9 * 1048576))
holds impaired.json '[.links[].replays] | add > 0'
counter=$(word_at memory/gpu0.bin 0)
((counter == 80000)) || fail "the counter is $counter"

# Ctrl-C drains, and prints the report.
star endless.pod '' '' '{"type": "write"}'
launch endless endless.pod --duration 100s
eventually "the workers" has_started endless
sleep 0.3
stop endless INT
holds endless.json '.ok and .seconds < 100 and .workloads[0].failed == 0'
