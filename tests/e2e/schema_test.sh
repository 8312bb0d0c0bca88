#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The committed JSON Schema is the one that `check` prints, and the two agree on pod files.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

SCHEMA=$SOURCE/packaging/pod.schema.json
BASE='{"switches": [{"name": "sw0"}], "accelerators": [{"name": "gpu[0-1]"}],
	"links": [{"from": "gpu[0-1]", "to": "sw0"}]}'

exits 0 check --schema
diff "$SCHEMA" out || fail "write it again: flitway check --schema >packaging/pod.schema.json"
exits 2 check --schema pod.json
says err "not both"

# pods FOLDER: makes FOLDER/1.json and so on, each from the base and a line of jq.
pods() {
	mkdir "$1"
	jq -c "def stage: .switches[0].pipeline[0]; def work: .workloads[0];
		$(sed 's/.*/(&)/' | paste -sd ,)" <<<"$BASE" | awk -v folder="$1" '{print >(folder "/" NR ".json")}'
}

# Each list of keys or words that `check` offers for a wrong one, beside its place in the schema.
cat >lists <<'END'
keys .|.x = 1
keys each("accelerators")|.accelerators[0].x = 1
keys each("switches")|.switches[0].x = 1
keys each("links")|.links[0].x = 1
keys each("links").properties.impair|.links[0].impair.x = 1
keys each("vpods")|.vpods[0].x = 1
keys fault("crash")|.faults[0] = {do: "crash", x: 1}
keys fault("down")|.faults[0] = {do: "down", x: 1}
keys fault("drain")|.faults[0] = {do: "drain", x: 1}
keys fault("fold")|.faults[0] = {do: "fold", x: 1}
keys fault("impair")|.faults[0] = {do: "impair", x: 1}
keys fault("rekey")|.faults[0] = {do: "rekey", x: 1}
keys stage("filter")|stage = {stage: "filter", x: 1}
keys stage("classify")|stage = {stage: "classify", x: 1}
keys stage("collectives")|stage = {stage: "collectives", x: 1}
keys stage("balance")|stage = {stage: "balance", x: 1}
keys stage("schedule")|stage = {stage: "schedule", x: 1}
keys stage("mirror")|stage = {stage: "mirror", file: "m.pcap", x: 1}
keys classes|stage = {stage: "schedule", classes: [{name: "a", x: 1}]}
keys rule("filter")|stage = {stage: "filter", rules: [{action: "deny", x: 1}]}
keys rule("classify")|stage = {stage: "classify", rules: [{class: 0, x: 1}]}
keys rule("filter").properties.match|stage = {stage: "filter", rules: [{action: "deny", match: {x: 1}}]}
keys rule("classify").properties.match|stage = {stage: "classify", rules: [{class: 0, match: {x: 1}}]}
keys work("read")|work = {type: "read", x: 1}
keys work("atomic")|work = {type: "atomic", x: 1}
keys work("trace")|work = {type: "trace", file: "t.pcap", x: 1}
keys work("barrier")|work = {type: "barrier", x: 1}
words .properties.policy|.policy = "x"
words each("accelerators").properties.kind|.accelerators[0].kind = "x"
words each("faults").properties.do|.faults[0] = {at: 0, node: "gpu0", do: "x"}
words stages.properties.stage|stage = {stage: "x"}
words rule("filter").properties.action|stage = {stage: "filter", rules: [{action: "x"}]}
words stage("mirror").properties.match.properties.command.anyOf[0]|stage = {stage: "mirror", file: "m.pcap", match: {command: "x"}}
words each("workloads").properties.type|work = {type: "x"}
words work("read").properties.pattern|work = {type: "read", pattern: "x"}
words work("atomic").properties.op|work = {type: "atomic", op: "x"}
words work("trace").properties.timing|work = {type: "trace", file: "t.pcap", timing: "x"}
words work("barrier").properties.dtype|work = {type: "reduce", dtype: "x"}
words work("barrier").properties.op|work = {type: "reduce", op: "x"}
words work("barrier").properties.rounding|work = {type: "reduce", rounding: "x"}
words work("barrier").properties.algorithm|work = {type: "reduce", algorithm: "x"}
END
pods unknown < <(cut -d '|' -f 2 lists)
PLACES='def each(key): .properties[key].items;
	def kind(word): .allOf[] | select(any(.if.properties[].enum[]; . == word)).then;
	def stages: each("switches") | each("pipeline");
	def stage(word): stages | kind(word);
	def rule(word): stage(word) | each("rules");
	def classes: stage("schedule") | each("classes");
	def work(word): each("workloads") | kind(word);
	def fault(word): each("faults") | kind(word);'
jq -r "$PLACES $(cut -d '|' -f 1 lists | sed -E 's/^keys (.*)/(\1 | .properties | keys)/
	s/^words (.*)/(\1.enum - [null] | sort)/' | paste -sd ,) | join(\" \")" "$SCHEMA" >in_schema
for ((number = 1; number <= $(wc -l <lists); number++)); do
	exits 2 check unknown/$number.json
	grep -oP '\(valid: \K[^)]*' err || fail "no list in: $(<err)"
done | jq -Rr 'split(", ") | sort | join(" ")' >in_loader
diff in_loader in_schema || fail "the loader (<) and the schema (>) know different keys or words"

pods bad <<'END'
del(.links)
del(.links[0].to)
.accelerators = []
.accelerators = {name: "gpu0"}
.version = 2
.accelerators[0].id = 1024
.accelerators[0].memory = "16M"
.accelerators[0].memory = 0
.switches[0].cores = 65
.links[0].mtu = 657
.links[0].credits = 1.5
.links[0].rate = "fast"
.links[0].delay = "-1us"
.links[0].delay = "1 fortnight"
.links[0].fec = 1
.links[0].enabled = "no"
.links[0].to = null
.links[0].impair.loss = 2
.links[0].ports.sw0 = 7
.vpods = [{name: "a b", members: "gpu0"}]
.faults = [{do: "crash", node: "gpu0"}]
.faults = [{at: 0, do: "down"}]
.faults = [{at: 0, do: "down", node: "gpu0"}]
.faults = [{at: 0, do: "fold", link: "gpu0:sw0"}]
stage = {stage: "mirror"}
stage = {stage: "schedule", classes: [range(5) | {name: "c\(.)"}]}
stage = {stage: "classify", rules: [{class: 0, match: {command: "read"}}]}
work = {type: "write", size: 257}
work = {type: "write", vc: 4}
work = {type: "write", dtype: "fp32"}
work = {type: "atomic", width: 12}
work = {type: "trace"}
END
for file in bad/*.json; do exits 2 check "$file"; done

exits 0 keygen red.key
pods good <<'END'
.policy = null | .workloads = null | .links[0] += {mtu: null, impair: null, fec: null, ports: null}
.links[0] += {mtu: "0x5dc", credits: "1.5e3", rate: "25 GB/s", delay: "1.5µs", timeout: 0.001, fec: true}
.links[0] += {rate: "unlimited", impair: {loss: "1%", ber: 1e-9}, drain_above: 1, enabled: false, channel: [1, 2]}
.accelerators = [{name: ["gpu0", "gpu1"], id: 7, memory: "1.5 GiB", cores: 1, kind: "host"}]
stage = {stage: "mirror", file: "m.pcap", sample: 0.01, match: {vc: [0, 1], address: "0x10-0x1f"}}
stage = {stage: "filter", rules: [{action: "deny", match: {from: 0, command: ["read"], address: [0, "1kB"]}}]}
work = {type: "atomic", op: "cas", width: 32, value: -1, compare: "0xff", count: "unlimited"}
work = {type: "broadcast", root: "gpu1", count: 8, in_place: false}
.faults = [{at: 0, link: "gpu0:sw0", do: "fold", factor: 0.5}, {at: 1, link: "gpu0:sw0", do: "impair", impair: {}}]
.vpods = [{name: "red", members: "gpu[0-1]", key_file: "../red.key", rekey_after: 9}] | .faults = [{at: 1, vpod: "red", do: "rekey"}]
END
for config in "$CONFIGS"/*.json "$SOURCE"/{examples,packaging/debian}/pod.json; do
	# Without its comments.
	sed -E 's#^(([^"/]|"[^"]*")*)//.*#\1#' "$config" >"good/$(basename "${config%/*}")-${config##*/}"
done
for file in good/*.json; do
	exits 0 check "$file" --json
	# The validator is slow, and the entries of a long list are alike.
	if ! in_full && (($(wc -c <out) > 8000)); then
		jq 'map_values(if type == "array" then .[:2] + .[2:][-2:] else . end)' out
	else
		cat out
	fi >"${file%.json}-understood.json"
done

/usr/bin/python3 -c 'import jsonschema' 2>/dev/null || skip "the rest needs python3-jsonschema"

# validate FORMAT FILE...: prints each error so.
validate() {
	local files=("${@:2}")
	/usr/bin/python3 -W ignore -m jsonschema --error-format "$1"$'\n' "${files[@]/#/--instance=}" "$SCHEMA" 2>&1
}

validate '{file_name}: {error.json_path}: {error.message}' good/*.json || fail "the schema refuses good files"
{ validate '{file_name}' {bad,unknown}/*.json || true; } | sort -u >refused
printf '%s\n' {bad,unknown}/*.json | sort | diff - refused || fail "the schema accepts bad files (<)"
