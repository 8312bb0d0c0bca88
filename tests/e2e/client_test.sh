#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# libflitway against a running switch.
# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "$0")/../dataplane/processes.sh"

cases=$(dirname "$FLITWAY")/tests/client/library_cases

# pod FILE SWITCHES [LINK_KEYS]: the host comes first, and the workload is not the programs' affair.
pod() {
	cat >"$1" <<-END
		{"version": 1, "switches": [{"name": "$2"}],
		 "accelerators": [{"name": "cpu", "kind": "host"}, {"name": "gpu[0-3]"}],
		 "links": [{"from": ["cpu", "gpu[0-3]"], "to": "$2", ${3:-}}],
		 "workloads": [{"type": "write", "from": "gpu0", "to": "gpu1", "bytes": "1MiB"}]}
	END
}

pod star.pod sw0
launch switch star.pod --node sw0,cpu --serve
"$cases" star.pod
"$cases" star.pod "${pid_of[switch]}"
finish switch 137

pod planes.pod 'sw[0-1]' '"impair": {"loss": 0.01}'
launch switch planes.pod --node 'sw[0-1],cpu' --serve
"$cases" planes.pod
stop switch INT
holds switch.json '(.switches | length == 2 and all(.collectives > 0)) and any(.links[]; .replays > 0)'

# Programs can join while one of their switches is dead.
launch switch planes.pod --node sw1 --serve
launch host planes.pod --node cpu --serve
"$cases" planes.pod
stop host KILL 137
stop switch INT

# With a key, and processes that are killed and come back.
"$FLITWAY" keygen red.key >/dev/null
"$FLITWAY" keygen new.key >/dev/null
for outage in 0s 30s; do
	pod secure.json sw0 '"timeout": "3600s"'
	sed -i 's/"version": 1,/"outage": "'$outage'", "vpods": [{"name": "red", "members": ["cpu", "gpu[0-3]"], "key_file": "red.key"}],/' secure.json
	FLITWAY_INSTANCE+=$outage "$cases" secure.json "$FLITWAY" $outage
done
