#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The shell scripts pass shellcheck.
# shellcheck source=tests/lint/common.sh
source "$(dirname "$0")/common.sh"

need shellcheck
sources '*.*sh' | xargs shellcheck --external-sources dev .ci/run packaging/debian/{postinst,prerm,postrm}
