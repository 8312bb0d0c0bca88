# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# For the end-to-end tests of collectives.

# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "${BASH_SOURCE[0]}")/../dataplane/processes.sh"

# pod WORKLOADS [KEYS]: pod.json, with gpu0 to gpu3 on sw0.
pod() {
	cat >pod.json <<-END
		{"switches": [{"name": "sw0"}], "accelerators": [{"name": "gpu[0-3]"}],
		 "links": [{"from": "gpu[0-3]", "to": "sw0"}], "workloads": [$1], ${2:-}}
	END
}

# int32 NUMBER...: as little-endian bytes.
int32() {
	local number escapes

	for number; do
		printf -v escapes '\\x%02x' $((number & 255)) $((number >> 8 & 255)) \
			$((number >> 16 & 255)) $((number >> 24 & 255))
		printf %b "$escapes"
	done
}

# npy DESCR SHAPE: the header of a .npy file.
npy() {
	printf '\x93NUMPY\x01\x00\x76\x00%-117s\n' "{'descr': '$1', 'fortran_order': False, 'shape': $2, }"
}

# has FILE NUMBER...: it holds just these, as int32.
has() {
	int32 "${@:2}" | cmp -s - "$1" || fail "$1 holds $(od -An -td4 "$1" | head), not ${*:2}"
}

absent() { [[ ! -e $1 ]] || fail "$1 was written"; }
