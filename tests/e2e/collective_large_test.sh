#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The large examples. Every rank checks every element.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

exits 0 sim "$CONFIGS/rack-72.json" --json --set workloads.0.count=131072 --set workloads.1.count=1024
flawless out
holds out '[.workloads[].verified] == [72 * 131072, 72 * 72 * 1024] and (.switches | all(.reduced_bytes > 0))'

count=$(in_full && echo 65536 || echo 4096)
exits 0 sim "$CONFIGS/two-tier-1024.json" --json --set workloads.0.count="$count"
flawless out
holds out ".workloads[0] | .algorithm == \"switch\" and .verified == 1024 * $count"
