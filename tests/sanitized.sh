#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# sanitized.sh COMMAND...: runs a test, which fails if a sanitizer reports on any of its processes.
# Reports go to files, since tests look at what a process says, and expect some to fail or be killed.
set -euo pipefail

reports=$(mktemp -d)
trap 'rm -rf "$reports"' EXIT
chmod 1777 "$reports" # Some processes run as another user.
options="log_path='$reports/report':exitcode=99:allow_addr2line=1"
export ASAN_OPTIONS=$options:${ASAN_OPTIONS:-} TSAN_OPTIONS=$options:${TSAN_OPTIONS:-}
export UBSAN_OPTIONS=$options:print_stacktrace=1:${UBSAN_OPTIONS:-}

status=0
"$@" || status=$?
if grep -rqE 'SUMMARY|ERROR|FATAL|runtime error' "$reports"; then
	cat "$reports"/* >&2
	exit 1
fi
exit $status
