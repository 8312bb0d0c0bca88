#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# For ThreadSanitizer: faults, ctl, metrics, telemetry and captures at once, on switches with two
# cores, for $FLITWAY_SECONDS (10).
# shellcheck source=tests/stress/churn.sh
source "$(dirname "$0")/churn.sh"

length=${FLITWAY_SECONDS:-10}
begin_churn "$length" --telemetry telemetry.jsonl --telemetry-interval 100ms
for ((ends = SECONDS + length; SECONDS < ends; )); do
	operate
done
end_churn
