#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# What flitway prints as JSON is valid whatever bytes a path holds, and wherever a message is cut.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

is_json() { iconv -f UTF-8 -t UTF-8 out >/dev/null && holds out "$1"; }

wide=$(printf '\xe6\x95\xb0%.0s' {1..60})
for folder in $'caf\xc3\xa9/caf\xe9' $'a"\\\x01b' {,a,aa}"$wide/$wide/$wide"; do
	mkdir -p "$folder"
	echo '{"switches": [{"name": "sw0"}], "accelerators": [{"name": "gpu[0-1]"}],
	       "links": [{"from": "gpu[0-1]", "to": "sw0"}]}' >"$folder/pod.json"
	echo '{"command": "Read", "src": 0, "dst": 1, "address": 0, "length": 1}' >"$folder/t.jsonl"
	echo '{"data": "01"}' >"$folder/golden.jsonl"
	files=(--trace "$folder/t.jsonl" --expect "$folder/golden.jsonl")
	exits 1 sim "$folder/pod.json" --json "${files[@]}"
	is_json '.ok == false and (.error | contains("t.jsonl") or contains("golden.jsonl"))'
	# Only the bytes that are no text are replaced.
	[[ $folder != caf* ]] || says out $'caf\xc3\xa9/caf?/'
	exits 1 sim "$folder/pod.json" --json "${files[@]}" --chaos 1
	is_json '.failures[0] | has("cause") and has("reproduce")'
	exits 0 check "$folder/pod.json" --json --set 'workloads=[{"type": "trace", "file": "t.jsonl"}]'
	is_json '.workloads[0].file | endswith("t.jsonl")'
done
