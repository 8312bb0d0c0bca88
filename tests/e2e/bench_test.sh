#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# `flitway bench`: its frame, and that its benchmarks run and verify. No figure is judged.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

brief=(--runs 1 --duration 2ms)
is_sound='all(.[]; .value >= 0 and .min <= .value and .value <= .max and (.unit, .baseline, .cpu,
	.instruction_set | type == "string") and (.baseline_value, .ratio | type == "number"))'
cpu=$(grep -oP '^Cpus_allowed_list:\s*\K\d+' /proc/self/status)

exits 0 bench sim/reads --runs 3 --duration 1ms --cores "$cpu"
says out "1 CPU, 3 runs" sim/reads M/s
[[ $(wc -l <out) == 3 ]] || fail "other cases ran too: $(cat out)"
exits 2 bench sim/writes
says err "unknown case sim/writes" "sim/ sim/reads"
exits 2 bench latency/p99
exits 2 bench simulator
for list in 1023 "$cpu," 1-0 x; do
	exits 2 bench sim --cores "$list"
	says err --cores
done

exits 0 bench latency growth/trace-memory growth/ "${brief[@]}" --json
holds out "$is_sound"
holds out '.latency.value > 0 and .latency.value <= .["latency/p99.9"].value and length == 9 and
	.["growth/trace-memory"].baseline_value > 1'

exits 1 bench memif --cores "$cpu"
says err "two CPUs"

exits 0 bench growth idle sim "${brief[@]}" --json
holds out "$is_sound and length == 12"

(($(nproc) > 1)) || skip "the rest needs two CPUs"
exits 0 bench scale/2-cores scale/2-planes --runs 2 --duration 100ms --json
holds out "$is_sound"
holds out '([.[].runs] | add) == 4 and all(.[]; .ping_pong_ns > 0) and
	has("scale/2-cores") and has("scale/2-planes") and
	all(.[].state; test("^(shared-l3|separate-l3|mixed|busy-cpus)$"))'
PATH=/nonexistent exits 1 bench memif
says err dpdk-testpmd "not installed"
need dpdk-testpmd
exits 0 bench memif/mtu-1500 --runs 1 --duration 100ms --json
holds out "$is_sound and length == 1"
