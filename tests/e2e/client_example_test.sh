#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# libflitway as a user meets it: its header, its exports, pkg-config and the example.
# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "$0")/../dataplane/processes.sh"

build=$(dirname "$FLITWAY")
# pkg-config quotes its words as a shell would.
eval "flags=($(PKG_CONFIG_PATH=$build pkg-config --cflags --libs flitway))"
# shellcheck disable=SC2154
cc -std=c99 -pedantic -Wall -Wextra -Werror "$SOURCE/examples/hello.c" "${flags[@]}" -o hello
printf '#include <flitway.h>\nint main() { return !flitway_version(); }\n' |
	c++ -x c++ -pedantic -Wall -Wextra -Werror - "${flags[@]}" -o version
./version

readelf -d "$build/libflitway.so" >dynamic
says dynamic 'soname: [libflitway.so.0]'
diff <(nm -D --defined-only "$build/libflitway.so" | awk '$2 != "A" { sub(/@.*/, ""); print $3 }' | sort) \
	<(grep -oP '^\w.*\b\Kflitway_\w+(?=\()' "$SOURCE/include/flitway.h" | sort)

# greet POD RANKS: runs the example on each of gpu0 and those that follow.
greet() {
	local rank pids=() pid

	launch switch "$1" --node sw0 --serve
	for ((rank = 0; rank < $2; rank++)); do
		./hello "$1" "gpu$rank" >"gpu$rank.out" 2>&1 &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		wait "$pid" || fail "the example failed: $(cat gpu*.out)"
	done
	for ((rank = 0; rank < $2; rank++)); do
		diff "gpu$rank.out" - <<<"gpu$rank read \"hello from gpu$(((rank + 1) % $2))\"; the ranks add up to $(($2 * ($2 - 1) / 2))"
	done
	stop switch INT
}

greet "$SOURCE/examples/pod.json" 4
# One of them starts DPDK, for its port.
star ports.pod "$(ports gpu0 "memif:$PWD/memif" "memif:$PWD/memif")" '' ''
greet ports.pod 2
