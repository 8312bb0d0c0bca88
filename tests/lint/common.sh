# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# Sourced by every lint test. It runs at the top of the checkout, and $BUILD names the build folder.
set -euo pipefail

BUILD=$(realpath "${BUILD:-$(dirname "$0")/../../build}")
cd "$(dirname "$0")/../.."

need() { command -v "$1" >/dev/null || { echo "skipped: it needs $1" && exit 77; }; }

# sources PATTERN: the project's files of that name.
sources() { find . \( -path './build*' -o -path './.*' \) -prune -o -type f -name "$1" -printf '%P\n' | sort; }

# finds_nothing MESSAGE GREP_ARGUMENT...: fails if grep finds something, or cannot search.
finds_nothing() {
	local status=0
	grep "${@:2}" || status=$?
	((status != 0)) || echo "$1"
	((status == 1))
}
