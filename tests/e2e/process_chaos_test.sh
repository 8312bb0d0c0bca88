#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Programs and switches under random stops, kills and restarts, with every result checked.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

options=(--duration 12s)
if sweeping; then options=(--duration 120s --sessions 8); fi
"$(dirname "$FLITWAY")/tests/chaos/process_chaos" "$FLITWAY" "${options[@]}"
