#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The quicker figures that docs/performance.md promises, on one seed. They are in virtual time.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

# row NAME POLICY CONDITION
row() { holds out ".[\"balance/$1/$2\"] | $3"; }

exits 0 bench balance/{slow-spines,weights,priority-p99,beside-incast} --runs 1 --json
for policy in symmetric global; do
	row slow-spines $policy '.ratio >= 0.95'
	row weights $policy '.ratio >= 0.95 and .ratio <= 1.05'
	row priority-p99 $policy '.ratio <= 1'
	row beside-incast $policy '.ratio >= 0.9'
done
holds out '.["balance/hot-spine/global"].value >= 1.2 * .["balance/hot-spine/symmetric"].value'
