#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The figures that docs/performance.md promises for lost links, permutations and 1,024 accelerators.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

# row NAME POLICY CONDITION
row() { holds out ".[\"balance/$1/$2\"] | $3"; }

exits 0 bench balance/{all-up,permutation,converge-1024} --runs 1 --json
for policy in symmetric global; do
	row 1-down $policy '.value <= 1.5'
	row 8-down $policy '.value <= 9'
	row converge-1024 $policy '.value <= 20 and .baseline_value <= 20'
	row messages-1024 $policy '.ratio == 1'
	row writes-1024 $policy '.ratio == 1'
done
row all-up symmetric '.ratio >= 0.95'
row all-up global '.ratio >= 0.93'
row 1-down spray '.value > 16'
row permutation global '.ratio >= 0.95'
holds out '.balance.ratio >= 1.4'
