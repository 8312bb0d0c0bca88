#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# A switch that serves works with the links that it has, and a program runs none of the file's faults.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

VISITOR=$(dirname "$FLITWAY")/tests/mgmt/visitor
served=()

# serve NAME NODES: its control socket is NAME.
serve() {
	"$FLITWAY" run pod.json --serve --node "$2" --control "$PWD/$1" >"$1.out" 2>&1 &
	served+=($!)
	until "$FLITWAY" ctl --control "$PWD/$1" status >/dev/null 2>&1; do
		kill -0 $! || fail "$1 did not start: $(<"$1.out")"
		sleep 0.05
	done
}

stop_all() {
	kill "${served[@]}"
	for pid in "${served[@]}"; do wait "$pid" || fail "a process that served ended badly"; done
	served=()
}

ctl() { exits 0 ctl --control "$PWD/$1" "${@:2}" --json; }

# link_becomes NAME LINK STATE
link_becomes() {
	for _ in {1..200}; do
		ctl "$1" links "$2"
		[[ $(jq -r '.links[0].state' out) != "$3" ]] || return 0
		sleep 0.05
	done
	fail "$2 is not $3: $(<out)"
}

visit() { [[ $("$VISITOR" pod.json gpu0 gpu1 "$1") == "done 00000000000000$1" ]]; }

# A spine is away, and so is a switch of an accelerator that shares a leaf's process. With a fault
# in the file a scenario runs, and waits no more than a plain switch does.
for faults in '' '{"at": "1000s", "link": "leaf0:spine0", "do": "drain"}'; do
	cat >pod.json <<END
{"switches": [{"name": "leaf[0-2]"}, {"name": "spine[0-1]"}], "accelerators": [{"name": "gpu[0-1]"}],
 "links": [{"from": "gpu0", "to": "leaf0"}, {"from": "gpu1", "to": "leaf[1-2]"},
           {"from": "leaf[0-2]", "to": "spine[0-1]"}], "faults": [$faults]}
END
	serve a leaf0
	serve b leaf1,gpu1
	serve c spine0
	link_becomes a leaf0:spine0 up
	link_becomes b leaf1:spine0 up
	visit 11
	until ctl b status && [[ $(jq -r .state out) != starting ]]; do sleep 0.05; done
	holds out '.state == "running" and .links.down == 2'
	stop_all
done

# The program's own accelerator would crash, and its only link go down, if it ran the faults.
cat >pod.json <<'END'
{"switches": [{"name": "sw0"}], "accelerators": [{"name": "gpu[0-1]"}],
 "links": [{"from": "gpu[0-1]", "to": "sw0"}],
 "faults": [{"at": 0, "link": "gpu0:sw0", "do": "down"}, {"at": 0, "node": "gpu0", "do": "crash"}]}
END
serve a sw0,gpu1
until ctl a events && grep -q '"crash"' out; do sleep 0.05; done
ctl a link up gpu0:sw0 --timeout 0
visit 22
stop_all

# A planned cable is down and nothing waits for it, until `link up` or a reload enables it.
planned() {
	cat >pod.json <<END
{"switches": [{"name": "sw[0-1]"}], "accelerators": [{"name": "gpu[0-1]"}],
 "links": [{"from": "gpu[0-1]", "to": "sw0"}, {"from": "gpu0", "to": "sw1", "enabled": $1},
           {"from": "gpu1", "to": "sw1", "enabled": $2}]}
END
}
planned false false
for mode in sim run; do
	exits 0 $mode pod.json --set 'workloads=[{"type": "write", "bytes": "64KiB"}]' --json
	flawless out
	holds out '[.links[] | .state] == ["up", "up", "down", "down"] and .links[2].payload_flits == 0'
done
exits 0 sim pod.json --set 'workloads=[{"type": "write", "bytes": "64KiB"}]' --chaos 5
serve a 'sw[0-1],gpu1'
visit 33
ctl a links gpu0:sw1
holds out '.links[0] | .state == "down" and .accepted_flits == 0'
ctl a link up gpu0:sw1 --timeout 0
visit 44
ctl a links gpu0:sw1
holds out '.links[0].accepted_flits > 0'

planned false true
ctl a reload
link_becomes a gpu1:sw1 up
planned false false
ctl a reload
link_becomes a gpu1:sw1 down
ctl a link up gpu1:sw1
link_becomes a gpu1:sw1 up
stop_all

# sw1 has no link to gpu2, so it never hears of it. That is no failure of the run.
cat >pod.json <<'END'
{"switches": [{"name": "sw[0-1]"}], "accelerators": [{"name": "gpu[0-2]"}],
 "links": [{"from": "gpu[0-2]", "to": "sw0"}, {"from": "gpu[0-1]", "to": "sw1"}],
 "workloads": [{"type": "write", "bytes": "64KiB"}]}
END
for node in sw0 sw1; do
	"$FLITWAY" run pod.json --node $node >$node.out 2>&1 &
	served+=($!)
done
exits 0 run pod.json --node 'gpu[0-2]' --json
flawless out
for pid in "${served[@]}"; do wait "$pid" || fail "a switch failed: $(cat sw?.out)"; done
served=()

# A process that is started again rejoins over one plane, though its switch only serves.
cat >pod.json <<'END'
{"switches": [{"name": "sw[0-1]"}], "accelerators": [{"name": "gpu[0-1]"}], "outage": "20s",
 "links": [{"from": "gpu[0-1]", "to": "sw[0-1]"}], "workloads": [{"type": "write", "window": 4}]}
END
serve a sw1
"$FLITWAY" run pod.json --serve --node sw0 --control "$PWD/b" >/dev/null 2>&1 &
plane=$!
"$FLITWAY" run pod.json --node gpu0 --control "$PWD/c" >/dev/null 2>&1 &
stays=$!
"$FLITWAY" run pod.json --node gpu1 >/dev/null 2>&1 &
dies=$!
until "$FLITWAY" ctl --control "$PWD/c" status --json 2>/dev/null | grep -q '"running"'; do
	kill -0 $stays || fail "gpu0 did not start"
	sleep 0.05
done
kill -KILL $plane $dies
wait $plane $dies || true
exits 0 run pod.json --node gpu1 --wait 10s --duration 100ms --json
holds out '.workloads[0].completed > 0'
kill $stays "${served[@]}"
wait
