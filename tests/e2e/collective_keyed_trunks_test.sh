#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# An encrypted collective works where its tree takes trunks that no route between its members does.
# shellcheck source=tests/security/keys.sh
source "$(dirname "$0")/../security/keys.sh"

cat >overlapping.json <<-END
	{"switches": [{"name": "leaf[0-2],spine[0-1]"}], "accelerators": [{"name": "gpu[0-2]"}],
	 "links": [{"from": "gpu0", "to": "leaf[0-1]"}, {"from": "gpu1", "to": "leaf[1-2]"},
	           {"from": "gpu2", "to": "leaf[0,2]"}, {"from": "leaf[0-2]", "to": "spine[0-1]"}]}
END
cat >small.json <<-END
	{"switches": [{"name": "sw[0-2]"}], "accelerators": [{"name": "gpu[0-1]"}],
	 "links": [{"from": "gpu0", "to": "sw[0-1]"}, {"from": "gpu1", "to": "sw0"}, {"from": "sw0", "to": "sw[1-2]"}]}
END
for case in "overlapping gpu[0-2]" "small gpu[0-1]"; do
	read -r pod members <<<"$case"
	for command in sim run; do
		exits 0 "$command" "$pod.json" --json --set "$(red "$members")" \
			--set 'workloads=[{"type": "all-reduce", "count": 1024}]'
		holds out '.ok'
	done
done
