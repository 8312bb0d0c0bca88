#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Ranks and switches that are stopped for a while, on shared memory.
# shellcheck source=tests/e2e/paused_ranks.sh
source "$(dirname "$0")/paused_ranks.sh"

outlast '' ''
outlast '' '' ring
