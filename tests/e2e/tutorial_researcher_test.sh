#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The tutorial for researchers works as it is written.
# shellcheck source=tests/e2e/tutorial.sh
source "$(dirname "$0")/tutorial.sh"

need jq
follow researcher
