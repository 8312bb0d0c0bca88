#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# What `topo` prints is a pod that runs, on all of its links.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

# runs SWITCHES ACCELERATORS LINKS ARGUMENT...
runs() {
	exits 0 topo "${@:4}"
	mv out pod.json
	exits 0 sim pod.json --json --set workloads.0.bytes=128KiB
	flawless out
	holds out "[.switches, .accelerators, .links | length] == [$1, $2, $3]"
	holds out 'all(.links[]; .transactions > 0 and .credits_home)'
}

runs 1 8 8 star
runs 2 3 6 star --accelerators 3 --planes 2
runs 5 6 18 clos --leaves 3 --spines 2 --per-leaf 2 --trunks 2 --policy global
holds pod.json '.policy == "global"'
runs 22 4 48 clos --groups 2 --tops 3 --per-leaf 1 --planes 2 --rate 100Gbps --trunk-rate 400Gbps
holds pod.json '[.links[].rate] | unique == ["100Gbps", "400Gbps"]'

exits 0 topo clos --leaves 32 --spines 32 --per-leaf 32
(($(wc -l <out) < 50)) || fail "the file is not compact"

refuses() {
	exits 2 topo "${@:2}"
	says err "$1"
	[[ ! -s out ]] || fail "a refusal printed a pod"
}

refuses "unknown kind ring" ring
refuses "--spines is not for a star" star --spines 2
refuses "--leaves: it must be from 1" clos --leaves 0
refuses "--leaves: it must be from 1" clos --leaves 4294967297
refuses "2048 accelerators are past the limit" clos --leaves 32 --per-leaf 64
refuses "switches are past the limit" clos --spines 1024
refuses "links are past the limit" clos --spines 512 --trunks 1024
refuses "at least two accelerators" star --accelerators 1
refuses "give --groups" clos --tops 2
refuses "unknown policy" clos --policy 'spray"'
refuses "out of range" clos --rate 1bps

# An accelerator that nothing leads to is named.
exits 2 check "$CONFIGS/balance-processes.json" --set links.2.from=leaf0
says err gpu2
