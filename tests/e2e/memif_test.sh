#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Links over memif sockets.
# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "$0")/../dataplane/processes.sh"

# Longer than a socket's address, and full of DPDK's syntax.
sockets="$PWD/a,b=[c]/$(printf 'long%.0s' {1..30})"
mkdir -p "$sockets"
star pod.json "$(ports gpu0 "memif:$sockets/0" "memif:$sockets/0")" \
	"$(ports gpu1 "memif:$sockets/1" "memif:$sockets/1")"
three_processes pod.json gpu0 gpu1 sw0

# A socket is private whatever the umask. A live one is refused, and a dead one replaced.
usual=$(umask)
umask 000
start sw0 pod.json
umask "$usual"
[[ $(stat -c %a "$sockets"/{0,1} | sort -u) == 600 ]] || fail "others may use the sockets"
start gpu0 pod.json
refused pod.json --node sw0 saying "link gpu0:sw0" "another process"
refused pod.json --node gpu0 saying "link gpu0:sw0" "another process"
stop sw0 KILL 137
stop gpu0 KILL 137
[[ -S $sockets/0 ]] || fail "the killed switch left no socket to replace"
three_processes pod.json sw0 gpu0 gpu1
[[ -z $(ls -A "$sockets") ]] || fail "sockets were left behind"

# A peer that dies in the middle of traffic takes nobody with it, and may come back.
endless=(--set 'workloads=[{"type": "write", "timeout": "300ms"}]')
start sw0 pod.json --serve
start gpu0 pod.json "${endless[@]}"
start gpu1 pod.json "${endless[@]}"
sleep 0.4
stop gpu0 KILL 137
stop gpu1 KILL 137
start gpu0 pod.json
start gpu1 pod.json
completed gpu0 1048576
completed gpu1 1048576
stop sw0 TERM

# So does one that dies before the switch has accepted its call.
start sw0 pod.json --serve
kill -STOP "${pid_of[sw0]}"
start gpu0 pod.json
sleep 0.3
stop gpu0 KILL 137
kill -CONT "${pid_of[sw0]}"
start gpu0 pod.json
start gpu1 pod.json
completed gpu0 1048576
completed gpu1 1048576
stop sw0 TERM

# Both ends in one process, and all links on one socket, two of them on one interface.
star shared.pod "$(ports gpu0 memif:one memif:one), \"count\": 2" "$(ports gpu1 memif:one memif:one)"
launch whole shared.pod --set switches.0.cores=2
completed whole 2097152
