#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# A program that links libflitway gets nothing of the scenario runner or of the simulator.
# shellcheck source=tests/lint/common.sh
source "$(dirname "$0")/common.sh"

defined() { nm --defined-only --just-symbols "$@" | sort -u; }

# The library exports few of its names, but its symbol table has them all.
linked=$(defined "$BUILD/libflitway.so")
harness=$(defined --extern-only "$BUILD"/lib/libfw_{scenario,sim}.a)
grep -q ^fw_ <<<"$linked" || { echo "libflitway.so has no symbol table to check" && exit 1; }
finds_nothing "libflitway.so has those from lib/scenario or lib/sim" -xF -e "$harness" <<<"$linked"
