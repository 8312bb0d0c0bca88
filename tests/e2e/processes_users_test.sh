#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# While one user's switch runs, another user has a switch of their own for the same pod.
# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "$0")/../dataplane/processes.sh"

need root

star pod.json
launch serving pod.json --node sw0 --serve
eventually "the switch to start" has_started serving
as_nobody sw0 gpu0 gpu1
three_processes pod.json gpu0 sw0 gpu1
stop serving INT
