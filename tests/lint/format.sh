#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# format.sh [OPTION...]: the C files are as clang-format writes them. With -i, it rewrites them.
# shellcheck source=tests/lint/common.sh
source "$(dirname "$0")/common.sh"

need clang-format
(($# > 0)) || set -- --dry-run --Werror
sources '*.[ch]' | xargs clang-format "$@"
