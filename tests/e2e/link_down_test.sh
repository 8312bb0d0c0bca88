#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# A link that is taken down in one process is dead in the other too, whatever carries it.
# So is that of an accelerator that has left.
if [[ ${1:-} != inside ]] && unshare --net ip link add type veth 2>/dev/null; then
	exec unshare --net bash "$0" inside
fi
# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "$0")/../dataplane/processes.sh"

ctl() { exits 0 ctl --control "$1.socket" "${@:2}"; }
shows() { "$FLITWAY" ctl --control "$1.socket" links --json 2>/dev/null | jq -e "$2" | grep -q true; }
until_up() { eventually "the links of $1" shows "$1" '.links | all(.state == "up")'; }

# told NEAR FAR
told() {
	ctl "$1" link down gpu0:sw0
	eventually "$2 to be told" shows "$2" '.links[0].cause == "the far end has taken the link down"'
	ctl "$1" link up gpu0:sw0
	until_up "$1"
	until_up "$2"
}

# both_ways KEYS
both_ways() {
	echo '{"switches": [{"name": "sw0"}], "accelerators": [{"name": "gpu0"}],
	       "links": [{"from": "gpu0", "to": "sw0", '"$1"'}]}' >pod.json
	start sw0 pod.json --serve --control sw0.socket
	start gpu0 pod.json --serve --control gpu0.socket --capture captures
	until_up sw0
	until_up gpu0
	told sw0 gpu0
	told gpu0 sw0
	stop gpu0 TERM
	stop sw0 TERM
	exits 0 decode captures/gpu0_sw0.pcap
}

both_ways ''
both_ways "$(ports gpu0 memif:socket memif:socket), \"fec\": true"

# Each member loses another plane, so no tree is left. None may take that for a pause, and wait.
echo '{"switches": [{"name": "sw[0-2]"}], "accelerators": [{"name": "gpu[0-2]"}],
       "links": [{"from": "gpu[0-2]", "to": "sw[0-2]"}],
       "workloads": [{"type": "all-reduce", "count": 1024, "repeat": 100000000, "timeout": "10min"}]}' >planes.pod
launch switches planes.pod --node 'sw[0-2]' --serve --control switches.socket
launch members planes.pod --node 'gpu[0-2]'
has_reduced() { "$FLITWAY" ctl --control switches.socket nodes --json 2>/dev/null | grep '"collectives": [1-9]' >/dev/null; }
eventually "an all-reduce" has_reduced
for plane in 0 1 2; do ctl switches link down gpu$plane:sw$plane; done
finish members 1
says members.err "reaches no switch"
stop switches TERM

[[ ${1:-} == inside ]] || skip "the part that needs a network namespace"
ip link add left up type veth peer name right
ip link set right up
both_ways "$(ports gpu0 left right)"

# ends NODE SIGNAL STATUS OTHER CAUSE: why the link is then down at the other.
ends() {
	start sw0 pod.json --serve --control sw0.socket
	start gpu0 pod.json --serve --control gpu0.socket
	until_up sw0
	until_up gpu0
	stop "$1" "$2" "$3"
	eventually "$5, after SIG$2 to $1" shows "$4" ".links[0].cause == \"$5\""
	stop "$4" TERM
}

sed -i 's/"to": "sw0",/& "timeout": "500ms",/' pod.json
ends gpu0 TERM 0 sw0 "the far end has left the pod"
ends gpu0 KILL 137 sw0 "nothing is heard from the far end"
ends sw0 TERM 0 gpu0 "nothing is heard from the far end"
