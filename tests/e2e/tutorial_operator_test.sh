#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The tutorial for operators works as it is written.
# shellcheck source=tests/e2e/tutorial.sh
source "$(dirname "$0")/tutorial.sh"

need curl jq

# With one worker, a busy machine cannot stop one end of a link and make the other suspect it.
taskset -cp "$(grep -oP 'Cpus_allowed_list:\s*\K\d+' /proc/self/status)" $$ >/dev/null

follow operator
