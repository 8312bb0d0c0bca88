#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# flitway ctl, --metrics and DPDK's telemetry, on running pods.
# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "$0")/../dataplane/processes.sh"

export RUNTIME_DIRECTORY=$PWD/runtime
mkdir runtime
unset NOTIFY_SOCKET
socket=()

ctl() { exits "$1" ctl "${socket[@]}" "${@:2}"; }
# shows PATTERN VERB...: of the JSON, with no white space.
shows() { [[ $("$FLITWAY" ctl "${socket[@]}" --json "${@:2}" 2>/dev/null | tr -d ' \n') =~ $1 ]]; }
until_it_shows() { eventually "$*" shows "$@"; }
lacks_telemetry() { shows '"control":"[^"]*","events"' status; }
edit() { jq "$1" original.json >pod.json; }

cat >original.json <<'END'
{"switches": [{"name": "sw[0-1]"}], "accelerators": [{"name": "gpu[0-3]"}],
 "vpods": [{"name": "open", "members": "gpu[0-1]"}, {"name": "closed", "members": "gpu[2-3]", "key_file": "key"}],
 "links": [{"from": "gpu[0-3]", "to": "sw[0-1]", "rate": "2Mbps"}],
 "workloads": [{"type": "write", "vpod": "open", "window": 16}, {"type": "write", "vpod": "closed", "window": 16}]}
END
cp original.json pod.json
exits 0 keygen key

# A plain run is found, and a request is checked before it is sent.
ctl 2 status
says err "no flitway runs"
launch plain pod.json --metrics 0
until_it_shows '"running".*"up":8' status
ctl 2 lnks
says err 'the nearest is "links"'
ctl 2 status --follow
ctl 2 link drain gpu9:sw0
says err "unknown link"
for verb in links nodes routes groups "top --interval 1ms"; do
	# shellcheck disable=SC2086 # A verb may have options.
	ctl 0 $verb
	says out sw0
done
ctl 0 nodes
grep -q '^sw0 *switch *- ' out || fail "a switch has an ID: $(cat out)"
grep -q '^gpu0 *accelerator *0 ' out || fail "an accelerator has no ID: $(cat out)"
until_it_shows '"busy":0\.0*[1-9][^}]*"cycles_per_flit":[1-9]' cores --interval 20ms

"$FLITWAY" ctl events --follow --json >followed &
follower=$!
ctl 0 node drain sw0
shows '"drained","share":0.0},[^}]*"up","share":1.0}' routes gpu0
ctl 0 link down 'gpu[0-1]:sw0'
ctl 0 link up 'gpu[0-1]:sw0'
ctl 0 node restore sw0
eventually "the event" grep -q '"event":"restore","node":"sw0"' followed

# Keys.
ctl 2 rekey open
says err "has no \"key_file\""
mv key old-key
ctl 2 rekey closed
exits 0 keygen key
ctl 0 rekey closed
exits 0 keygen other-key
edit '.vpods[1].key_file = "other-key"'
ctl 0 reload
says out "vpods and keys"
cp pod.json original.json

# Captures. An odd name stays text, and a refused request leaves its file alone.
name=$'odd \033[2J".pcap'
ctl 0 capture gpu0:sw0 "$name" --count 60 --wait
says out "60 frames" 'odd ?[2J".pcap'
exits 0 decode "$name" --json
grep -q '"kind": *"request"' out || fail "no request was decoded: $(cat err)"
ctl 2 capture gpu0:sw9 "$name"
ctl 2 capture gpu0:sw0 pod.json
ctl 2 capture gpu0:sw0 "$name" --size 23
says err "header alone takes 24 bytes"
[[ -s $name && -s pod.json ]] || fail "a refused capture emptied its file"
ctl 0 capture gpu0:sw0 - --size 20kB
(($(stat -c %s out) > 10000 && $(stat -c %s out) <= 20000)) || fail "--size was not kept"
ctl 0 capture gpu0:sw0 long.pcap
ctl 2 capture gpu0:sw0 again.pcap
until_it_shows '"frames":[1-9]' status
ctl 0 capture gpu0:sw0 --stop
ctl 1 capture gpu0:sw0 /dev/full --wait
says err "No space left"
edit '.switches[0].pipeline = [{stage: "collectives"}, {stage: "mirror", file: "/dev/full"}]'
ctl 0 reload
until_it_shows '"failed_captures":2' status
cp original.json pod.json
ctl 0 reload
ctl 0 capture gpu1:sw1 last.pcap

# A lost frame shows at its link and end.
edit '.links = [.links[0] | (.from = "gpu0" | .impair.loss = 0.05), .from = "gpu[1-3]"]'
ctl 0 reload
until_it_shows '"sw0":[^}]*"cable_lost_frames":[1-9]' links gpu0:sw0
ctl 0 status
address=$(grep -Po 'http://\K[^/]+' out)
[[ $address == 127.0.0.1:* ]] || fail "metrics are at $address"
curl -fsS --noproxy '*' "http://$address/metrics" >scraped
grep -q '^flitway_link_cable_lost_frames_total{link="gpu0:sw0",node="sw0"} [1-9]' scraped
says scraped 'flitway_link_cable_lost_frames_total{link="gpu1:sw0",node="sw0"} 0' \
	'flitway_link_state{link="gpu1:sw0",state="up"} 1' 'flitway_accelerator_served_total{node="gpu3"}'
if may_use promtool; then promtool check metrics <scraped; fi
if may_use dpdk-telemetry.py; then
	printf '%s\n' /flitway/{status,links,link\,gpu0:sw0,node\,sw1} | dpdk-telemetry.py | jq -s add >telemetry
	holds telemetry '."/flitway/status".links.up == 8 and (."/flitway/links" | length) == 8 and
		."/flitway/link".end1.cable_lost_frames > 0 and ."/flitway/node".forwarded > 0'
fi

# A second process needs choosing. Neither may take what the other holds.
star small.json "" "" ""
sed -i s/sw0/edge/g small.json
refused small.json --metrics "$address" saying "--metrics" "in use"
refused small.json --metrics 70000 saying "[ADDRESS:]PORT"
launch second small.json
until_it_shows '"edge".*/rte/dpdk_telemetry.v2:1"' status --node edge
ctl 2 status
says err "several" "--control @"
as_nobody stranger
if [[ -n ${launcher_of[stranger]:-} ]]; then
	abstract=$(grep -o -m 1 '@[^ ]*' err)
	${launcher_of[stranger]} "$FLITWAY" ctl --control "$abstract" status 2>err && fail "a stranger was served"
	says err "belongs to another user"
fi
ctl 2 status --node nobody
says err "no running process has a node called nobody"

# A stopped process is named as such, hides no other, and does not obey when it wakes.
ctl 0 status --node edge --json
stopped=$(jq -r .control out)
kill -STOP "${pid_of[second]}"
"$FLITWAY" ctl --node sw0 status >other &
asker=$!
"$FLITWAY" ctl --control "$stopped" link down gpu0:edge --timeout 1000s 2>gave-up &
commander=$!
ctl 1 status --node edge
says err "a process does not answer" "$stopped  (does not answer)"
wait "$asker"
wait "$commander" || (($? == 1))
says gave-up "does not answer after 5s"
kill -CONT "${pid_of[second]}"
ctl 0 events --node edge --json
holds out 'all(.events[]; .event != "down")'
stop second INT

stop plain INT
flawless plain.json
holds plain.json '[.events[].event] | index("reloaded") and index("capture-stopped") and index("rekey")'
says plain.err "a capture has stopped: /dev/full"
wait "$follower"
[[ -z $(ls runtime) ]] || fail "telemetry left files behind"
exits 0 decode last.pcap --flits

# A socket of one's own choice: private, replaced if dead, refused if alive, and gone at the end.
socket=(--control sockets/control)
refused small.json --control pod.json saying "not a socket"
RUNTIME_DIRECTORY=$PWD/missing launch first small.json "${socket[@]}"
until_it_shows '"ok":true' status
lacks_telemetry
[[ $(stat -c %a sockets/control) == 600 ]] || fail "others may use the socket"
refused small.json "${socket[@]}" saying "another process listens"
stop first KILL 137
ctl 2 status
launch next small.json "${socket[@]}" -- --no-telemetry
until_it_shows '"running"' status
lacks_telemetry
echo '{' >>small.json
kill -HUP "${pid_of[next]}"
until_it_shows '"refused_reloads":1' status
stop next TERM
says next.err "nothing was reloaded: small.json:"
[[ ! -e sockets/control ]] || fail "the socket was left behind"
