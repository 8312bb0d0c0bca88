# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# For threads.sh and soak.sh: a pod under load, with a fault every tenth of a second and an operator
# who keeps asking. None of the faults may cost a transaction.

# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "${BASH_SOURCE[0]}")/../dataplane/processes.sh"

# The pod file has room for 16,384 faults, so a long run has them further apart.
MOST_FAULTS=16000

# write_pod SECONDS
write_pod() {
	rm -f red.key red-switch.key
	exits 0 keygen red.key
	exits 0 keygen red-switch.key --for-switch red.key
	jq -n --argjson count $(($1 * 10 < MOST_FAULTS ? $1 * 10 : MOST_FAULTS)) --argjson seconds "$1" '
		def round($n): "leaf\($n % 2):spine\($n / 2 | floor % 2)" as $trunk | "spine\($n % 2)" as $spine | [
			{link: $trunk, do: "down"}, {link: $trunk, do: "up"},
			{link: $trunk, do: "impair", impair: {loss: 0.01, ber: 1e-7}},
			{link: $trunk, do: "impair", impair: {}},
			{node: $spine, do: "restart"}, {vpod: "red", do: "rekey"},
			{link: $trunk, do: "fold", factor: 4}, {link: $trunk, do: "fold", factor: 1},
			{link: $trunk, do: "silence"}, {link: $trunk, do: "up"},
			{node: $spine, do: "drain"}, {node: $spine, do: "restore"}];
		def load: {from: .members, to: .members, span: "256KiB", window: 64, timeout: "120s"};
		{
			version: 1, outage: "60s",
			switches: [{name: "leaf[0-1]", cores: 2}, {name: "spine[0-1]", cores: 2}],
			accelerators: [{name: "gpu[0-7]"}],
			links: [{from: "gpu[0-3]", to: "leaf0"}, {from: "gpu[4-7]", to: "leaf1"},
				{from: "leaf[0-1]", to: "spine[0-1]"}],
			vpods: [{name: "open", members: "gpu[0-1,4-5]"},
				{name: "red", members: "gpu[2-3,6-7]", key_file: "red.key",
				 switch_key_file: "red-switch.key"}],
			workloads: [{members: "gpu[0-1,4-5]"}, {members: "gpu[2-3,6-7]"} |
				load + {type: "write"}, load + {type: "read", address: "1MiB"},
				(load | del(.span)) + {type: "atomic", address: "2MiB", count: 1e12, window: 2},
				{type: "all-reduce", members, count: 4096, repeat: 1e9, timeout: "120s"}],
			faults: [range($count) as $i | round($i / 12 | floor)[$i % 12] +
				{at: "\(($i + 1) * $seconds * 1000 / $count | floor)ms"}]
		}' >pod.json
}

ask() {
	"$FLITWAY" ctl --control control "$@" >answer 2>&1 || fail "ctl $*: $(cat answer churn.err)"
}

scrape() {
	exec 3<>"/dev/tcp/${metrics%:*}/${metrics##*:}"
	printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3
	cat <&3 >answer
	exec 3<&-
	says answer "200 OK" flitway_
}

# begin_churn SECONDS [ARGUMENT...]
begin_churn() {
	write_pod "$1"
	launch churn pod.json --control control --metrics 0 "${@:2}"
	eventually "the control socket" is_listening
	ask status --json
	metrics=$(jq -r .metrics answer)
}

is_listening() { [[ -S control ]] || has_ended churn; }

# One round of an operator's questions.
operate() {
	local command

	for command in links nodes routes groups cores events reload; do
		ask "$command"
	done
	ask capture gpu0:leaf0 capture.pcap --count 20 --wait
	scrape
}

end_churn() {
	kill -INT "${pid_of[churn]}"
	wait "${pid_of[churn]}" || cat churn.err >&2
	jq 'del(.events, .links[].ends)' churn.json >summary.json
	flawless summary.json
	holds summary.json 'all(.workloads[]; .completed > 0) and any(.links[]; .restarts > 0)'
}
