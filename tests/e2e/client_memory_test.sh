#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# libflitway when memory runs out.
# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "$0")/../dataplane/processes.sh"

programs=$(dirname "$FLITWAY")/tests/client

# The allocator's caches would look like leaks.
export GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1

# exhaust POD [STEP]: the library must print nothing either.
exhaust() {
	launch switch "$1" --node sw0,gpu1 --serve
	"$programs/library_memory" "$@" >out 2>&1 || fail "$(cat out)"
	! grep -v '^\[' out || fail "the library printed something"
	stop switch INT
}

# pod FILE KEYS LINK_KEYS: the second are for gpu0's link.
pod() {
	cat >"$1" <<-END
		{"switches": [{"name": "sw0"}], "accelerators": [{"name": "gpu[0-2]"}],
		 "links": [{"from": "gpu0", "to": "sw0", $3}, {"from": "gpu[1-2]", "to": "sw0"}], $2}
	END
}

pod plain.json '' ''
exhaust plain.json

pod memif.json '' "$(ports gpu0 "memif:$PWD/memif" "memif:$PWD/memif")"
exhaust memif.json "$(in_full && echo 1 || echo 23)"

"$FLITWAY" keygen red.key >/dev/null
pod secure.json '"vpods": [{"name": "red", "members": "gpu[0-2]", "key_file": "red.key"}]' ''
exhaust secure.json

# The one place that may end a process is the one that the library never lets it come to.
nm -A "$(dirname "$FLITWAY")"/lib/libfw_*.a | grep -E ' U (_?exit|_Exit|quick_exit|rte_exit)$' |
	grep -vE 'libfw_(mgmt|sim|telemetry)' >exits
diff <(grep -o '[a-z_]*\.c' exits) - <<<base_fatal.c
