#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The two ends of a collective share only the protocol: neither includes the other.
# shellcheck source=tests/lint/common.sh
source "$(dirname "$0")/common.sh"

status=0
for pair in engine:member member:engine; do
	finds_nothing "lib/inc/${pair%:*} includes lib/inc/${pair#*:}" \
		-rnP "^\s*#\s*include\s*\"(.*/)?${pair#*:}/" "lib/inc/${pair%:*}" || status=1
done
exit $status
