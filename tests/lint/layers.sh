#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# layers.sh LIBRARY...: each includes only itself, and those before it.
# shellcheck source=tests/lint/common.sh
source "$(dirname "$0")/common.sh"

INCLUDE='^\s*#\s*include\s*"'
allowed='' status=0

for library; do
	allowed+="${allowed:+|}$library"
	finds_nothing "lib/$library includes a library that is not below it" \
		-rnP "$INCLUDE(?!($allowed)/\w|\w+\.h\")" "lib/$library" || status=1
done
printf '%s\n' lib/*/ | finds_nothing "That is not listed in lib/meson.build" -vxE "lib/($allowed)/" || status=1
exit $status
