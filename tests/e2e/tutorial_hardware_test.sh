#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The tutorial for hardware engineers works as it is written.
# shellcheck source=tests/e2e/tutorial.sh
source "$(dirname "$0")/tutorial.sh"

need tshark
follow hardware
