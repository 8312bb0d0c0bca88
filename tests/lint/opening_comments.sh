#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Every C file of the product says what it does, in a comment after its SPDX line.
# shellcheck source=tests/lint/common.sh
source "$(dirname "$0")/common.sh"

sources '*.[ch]' | grep -E '^(lib|app)/' | xargs awk '
	function complain(what) { print FILENAME ": " what; failed = 1 }
	FNR == 1 && !/SPDX-License-Identifier/ { complain("its first line is no SPDX line") }
	FNR == 2 && !/^\/\*/ { complain("no opening comment follows its SPDX line") }
	END { exit failed }'
