#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Encryption between processes, each with only the keys that it needs.
# shellcheck source=tests/security/keys.sh
source "$(dirname "$0")/../security/keys.sh"

# server FOLDER VPOD_KEY SWITCH_KEY: the same pod file, beside the keys that are not "-".
server() {
	mkdir "$1"
	cat >"$1/pod.json" <<-END
		{"version": 1, "switches": [{"name": "sw0"}], "accelerators": [{"name": "gpu[0-1]"}],
		 "links": [{"from": "gpu[0-1]", "to": "sw0"}],
		 "vpods": [{"name": "red", "members": "gpu[0-1]", "key_file": "key", "switch_key_file": "switch-key"}],
		 "workloads": [{"type": "write", "bytes": "64KiB"}]}
	END
	[[ $2 == - ]] || cp "$2" "$1/key"
	[[ $3 == - ]] || cp "$3" "$1/switch-key"
}
server whole red.key red-switch.key
server switch - red-switch.key
server tenant red.key -
server stranger blue.key -

# Two runs with one key and one seed share no ciphertext.
for run in 1 2; do
	launch whole whole/pod.json --capture run$run
	completed whole 131072
	exits 0 decode run$run/gpu0_sw0.pcap --json
	grep '"opened": false' out | grep -oP '"(auth_tag|data)": "\K.{16}' >>pieces
	no_key_in whole.json
done
(($(wc -l <pieces) >= 3072)) || fail "the captures lack sealed transactions"
[[ -z $(sort pieces | uniq -d) ]] || fail "ciphertext repeats"

launch sw0 switch/pod.json --node sw0 --serve
start gpu0 tenant/pod.json
start gpu1 stranger/pod.json
for node in gpu0 gpu1; do
	finish $node 1
	says $node.err "key mismatch"
	holds $node.json '.workloads[0].completed == 0 and any(.events[]; .event == "key-mismatch")'
	no_key_in $node.{json,err}
done

# A program that joins through libflitway. The switch's engine has only its own key.
build=$(dirname "$FLITWAY")
cc -I"$SOURCE/include" "$SOURCE/examples/hello.c" -L"$build" -Wl,-rpath,"$build" -lflitway -o hello
for rank in 0 1; do
	./hello tenant/pod.json gpu$rank >hello$rank 2>&1 &
	pid_of[hello$rank]=$!
done
for rank in 0 1; do
	wait "${pid_of[hello$rank]}" || fail "the example failed: $(cat hello?)"
	says hello$rank "hello from gpu$((1 - rank))" "add up to 1"
done
stop sw0 INT
no_key_in sw0.{json,err} hello?

# dumps_core OPTION...: whether the kernel says so of a decode that is killed once it reads its input.
dumps_core() {
	local pid

	rm -f input && mkfifo input
	(ulimit -Sc hard && LC_ALL=C bash -c '"$@" & echo $! >pid; wait $!; :' - \
		"$FLITWAY" decode input "$@") 2>verdict &
	pid=$!
	exec 3>input
	eventually "its ID" test -s pid
	kill -SYS "$(cat pid)"
	wait $pid
	exec 3>&-
	rm pid
	grep -q "core dumped" verdict
}
if [[ $(cat /proc/sys/kernel/core_pattern) == core && -z ${ASAN_OPTIONS:-}${TSAN_OPTIONS:-} ]] && dumps_core; then
	! dumps_core --key-file red.key || fail "a process with a key dumped core"
fi
