# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# For the end-to-end tests of encryption: keys, and pods that use them.

# shellcheck source=tests/decode/traces.sh
source "$(dirname "${BASH_SOURCE[0]}")/../decode/traces.sh"

exits 0 keygen red.key
exits 0 keygen blue.key
exits 0 keygen red-switch.key --for-switch red.key
exits 0 keygen blue-switch.key --for-switch blue.key

# red MEMBERS [KEYS]: a setting that puts them in a vpod with red.key.
red() {
	echo "vpods=[{\"name\": \"red\", \"members\": \"$1\", \"key_file\": \"$PWD/red.key\", ${2:-}}]"
}

hex_of() { cat "${@:--}" | basenc -w0 --base16 | tr A-F a-f; }

# no_key_in FILE...: neither as digits nor as bytes.
no_key_in() {
	cut -d' ' -f2 {red,blue}{,-switch}.key | cut -c1-16 >key-digits
	! grep -lif key-digits "$@" || fail "a key is in these files"
	! hex_of "$@" | grep -qf key-digits || fail "a key's bytes are in one of $*"
}
