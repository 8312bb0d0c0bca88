#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Processes joined by shared memory.
# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "$0")/../dataplane/processes.sh"

star pod.json
three_processes pod.json sw0 gpu0 gpu1
three_processes pod.json gpu0 gpu1 sw0

# Replay, FEC and an impaired cable all hold frames while others are made in the shared memory.
star impaired.pod '"fec": true, "impair": {"loss": 0.02, "ber": 1e-5}' \
	'"delay": "50us", "impair": {"duplicate": 0.05, "reorder": 0.05}'
three_processes impaired.pod sw0 gpu0 gpu1

# A process says whom it waited for.
start sw0 pod.json --wait 200ms
finish sw0 1
says sw0.err gpu0 gpu1

# The switch's file is elsewhere, and differs. It serves peers that come, die and come again.
mkdir elsewhere
star elsewhere/switch.json '"credits": 64' '"mtu": 1500'
star endless.pod '' '' '{"type": "write", "timeout": "300ms"}'
start sw0 elsewhere/switch.json --serve
refused pod.json --node sw0 saying "sw0 is already running"
start gpu0 endless.pod --duration 1s
start gpu1 endless.pod
sleep 0.3
stop gpu1 KILL 137
finish gpu0 1
holds gpu0.json '.workloads[0] | .failed > 0 and .corrupt == 0'
for _ in 1 2; do
	start gpu1 pod.json
	start gpu0 pod.json
	completed gpu0 1048576
	completed gpu1 1048576
done

# While it runs, another instance of the pod has its own switch.
mv sw0.json serving.json
pid_of[serving]=${pid_of[sw0]}
FLITWAY_INSTANCE=other-$$ three_processes pod.json gpu1 sw0 gpu0
stop serving INT
holds serving.json '[.events[] | select(.event == "link-down" and .link == "gpu1:sw0")] | length >= 1'
