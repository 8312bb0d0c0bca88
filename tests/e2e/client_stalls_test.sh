#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# libflitway while other processes, or its own, are stopped.
# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "$0")/../dataplane/processes.sh"

programs=$(dirname "$FLITWAY")/tests/client

cat >pod.json <<-END
	{"lifetime": "100ms", "switches": [{"name": "sw0"}], "accelerators": [{"name": "gpu[0-3]"}],
	 "links": [{"from": "gpu[0-3]", "to": "sw0", "timeout": "300ms"}]}
END
start sw0 pod.json --serve
start gpu3 pod.json --serve
"$programs/library_stalls" pod.json "${pid_of[sw0]}" "${pid_of[gpu3]}"
stop gpu3 INT
stop sw0 INT
