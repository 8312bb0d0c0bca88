#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Processes whose pod files differ, and a host that goes from one tenant to the next.
# shellcheck source=tests/decode/traces.sh
source "$(dirname "$0")/../decode/traces.sh"

unset NOTIFY_SOCKET
SECRET=5ec2e75ec2e75ec2
ZEROS=0000000000000000

# tenants RED BLUE: gpu0 and gpu1 on sw0, and the host cpu, whose ID is 2, on sw1.
tenants() {
	jq -n --arg red "$1" --arg blue "$2" '{switches: [{name: "sw[0-1]"}],
		accelerators: [{name: "gpu[0-1]"}, {name: "cpu", kind: "host"}],
		links: [{from: "gpu[0-1]", to: "sw0"}, {from: "cpu", to: "sw1"}, {from: "sw0", to: "sw1"}],
		vpods: [{name: "red", members: $red}, {name: "blue", members: $blue} | select(.members != "")]}'
}

serve() { start "$1" "$1.pod" --serve --control "$1.socket"; }
ctl() { exits 0 ctl --control "$1.socket" "${@:2}"; }
link_says() { "$FLITWAY" ctl --control "$1.socket" links "$2" --json 2>/dev/null | grep -qF -- "$3"; }
until_link_says() { eventually "$2 to say '$3' in $1" link_says "$@"; }
until_up() { until_link_says "$1" "$2" '"state": "up"'; }

# reload NODE RED BLUE
reload() {
	tenants "$2" "$3" >"$1.pod"
	ctl "$1" reload
}

# visit GPU WRITTEN STATUS [READ]: a program on it writes to cpu, unless WRITTEN is -, and then reads.
visit() {
	"$(dirname "$FLITWAY")/tests/mgmt/visitor" sw0.pod "$1" cpu "$2" >visited
	[[ $(<visited) == "${*:3}" ]] || fail "$1 got '$(<visited)', not '${*:3}'"
}

for node in sw0 sw1 cpu; do
	tenants gpu0,cpu gpu1 >$node.pod
	serve $node
done
until_up sw1 cpu:sw1
until_up sw1 sw0:sw1
visit gpu0 $SECRET 'done' $SECRET

# The switches first: the host is cut off while it has the old tenant's data.
reload sw1 gpu0 gpu1,cpu
says out "cpu: changes vpod; it is cut off"
visit gpu0 - refused
reload sw0 gpu0 gpu1,cpu
until_link_says sw1 cpu:sw1 "cpu is in vpod blue here, and in vpod red at the far end"
until_link_says cpu cpu:sw1 "cpu is in vpod red here, and in vpod blue at the far end"
visit gpu1 - failed
reload cpu gpu0 gpu1,cpu
says out "cpu: changes vpod; its memory is cleared"
until_up sw1 cpu:sw1
visit gpu1 - 'done' $ZEROS
visit gpu1 $SECRET 'done' $SECRET

# The host first: the old tenant cannot write to it any more.
reload cpu gpu0,cpu gpu1
until_link_says sw1 cpu:sw1 "the pod files differ"
visit gpu1 $SECRET failed
reload sw0 gpu0,cpu gpu1
reload sw1 gpu0,cpu gpu1
until_up sw1 cpu:sw1
visit gpu0 - 'done' $ZEROS
visit gpu0 $SECRET 'done' $SECRET

# Two move together, so each switch by itself would let the one reach the other.
reload sw0 gpu1 gpu0,cpu
visit gpu0 - refused
reload sw0 gpu0,cpu gpu1
visit gpu0 - 'done' $SECRET

# Others come to the host's vpod, and it keeps its file, its memory and its place.
reload sw0 'gpu[0-1],cpu' ''
reload sw1 'gpu[0-1],cpu' ''
ctl sw1 link down cpu:sw1
ctl sw1 link up cpu:sw1
visit gpu1 - 'done' $SECRET
ctl sw0 links sw0:sw1 --json
holds out '.links[0].restarts == 0'

# The last tenant goes.
for node in sw0 sw1 cpu; do reload $node '' ''; done
until_up sw1 cpu:sw1
visit gpu0 - refused

# A run that cannot join says why, and so does the far end.
tenants gpu0 '' >other.pod
launch other other.pod --node gpu0 --wait 300ms --capture . --set 'workloads=[{"type": "barrier"}]'
finish other 1
says other.err "gpu0 waits for sw0 on link gpu0:sw0: the pod files differ: gpu0 is in vpod red here, and in no vpod"
until_link_says sw0 gpu0:sw0 "gpu0 is in no vpod here, and in vpod red at the far end"
exits 0 decode gpu0_sw0.pcap --flits --json
jq -s '[.[] | {session, text: (.. | objects | select(.type == "roster").text)}] | group_by(.session) |
	map(map(.text) | add) | sort' out >rosters
holds rosters '. == ["0 gpu0 .;1 gpu1 ?;2 cpu ?;", "0 gpu0 red;1 gpu1 ?;2 cpu ?;"]'
if may_use tshark; then
	[[ $(dissected gpu0_sw0.pcap dl.revision | sort -u) == 2 ]] || fail "tshark shows no revision"
	dissected gpu0_sw0.pcap dl.roster | tr -d '\n' >text
	says text "0 gpu0 red;"
fi
for node in sw0 sw1 cpu; do stop $node TERM; done
holds sw0.json 'any(.events[]; .event == "miswired" and (.cause | contains("gpu0 is in no vpod here")))'
