#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Inputs and outputs of collectives, and where their buffers lie.
# shellcheck source=tests/e2e/collectives.sh
source "$(dirname "$0")/collectives.sh"

for rank in 0 1 2 3; do
	int32 "$rank" "1$rank" "2$rank" "3$rank" >"in$rank.bin"
done
files='"dtype": "int32", "input": "in{rank}.bin", "output": "result/{rank}.bin"'

for keys in '"algorithm": "switch"' '"algorithm": "ring"' '"in_place": true, "repeat": 3'; do
	while read -r type expected; do
		pod "{\"type\": \"$type\", \"root\": \"gpu1\", $files, $keys}"
		rm -rf result
		exits 0 sim pod.json
		# shellcheck disable=SC2086 # It is a list.
		has result/1.bin $expected
		[[ $type != reduce ]] || absent result/0.bin
	done <<-END
		all-reduce 6 46 86 126
		reduce 6 46 86 126
		reduce-scatter 46
		all-gather 0 10 20 30 1 11 21 31 2 12 22 32 3 13 23 33
		broadcast 1 11 21 31
		all-to-all 10 11 12 13
	END
done

# Ranks follow `members`, and only the root of a broadcast needs a file.
cp in2.bin only0.bin
pod '{"type": "broadcast", "members": "gpu[3,1]", "input": "only{rank}.bin", "output": "b{rank}"}'
exits 0 run pod.json
has b1 2 12 22 32

# The input is at the address and the output after it. Other ranks of a reduce get nothing.
pod '{"type": "reduce", "dtype": "int32", "input": "in{rank}.bin", "output": "sum.bin"}'
exits 0 sim pod.json --dump dump --set accelerators.0.memory=32
has dump/gpu0.bin 0 10 20 30 6 46 86 126
has dump/gpu2.bin 2 12 22 32 0 0 0 0
# In place if only that fits, and elsewhere if nothing does, or if the memory is in use.
exits 0 sim pod.json --dump dump --set accelerators.0.memory=16
has dump/gpu0.bin 6 46 86 126
has dump/gpu2.bin 2 12 22 32
for setting in accelerators.0.load=in3.bin 'workloads.1={"type": "atomic", "value": 0, "count": 1}'; do
	rm sum.bin
	exits 0 sim pod.json --dump dump --set accelerators.0.memory=32 --set "$setting"
	has sum.bin 6 46 86 126
	[[ $(word_at dump/gpu0.bin 16) == 0 ]] || fail "the reduce took memory that was in use"
done
exits 0 sim pod.json --dump dump --set accelerators.0.memory=8
has dump/gpu0.bin 0 0
exits 2 sim pod.json --set workloads.0.address=16MiB
says err "do not fit" gpu0

# No output replaces an input, however it is spelled.
ln -s in1.bin soft
ln in2.bin hard
for output in in0.bin ./in3.bin "$PWD/in3.bin" new/../in1.bin soft hard pod.json; do
	exits 2 sim pod.json --set "workloads.0.output=$output"
	says err "would replace"
done
exits 2 sim pod.json --set workloads.0.type=all-reduce --set 'workloads.0.output=in{rank}.bin'
says err "would replace the input"
exits 2 sim pod.json --set workloads.0.type=all-reduce
says err "4 ranks would write this one file"
exits 2 sim pod.json --set workloads.0.output=dump
says err "is a folder"
has in1.bin 1 11 21 31

# The odd file is named, whichever it is.
array() { { npy "$2" "$3" && head -c "$4" /dev/zero; } >"a$1.npy"; }
usual() { for rank in 0 1 2 3; do array "$rank" '<f4' '(10, 100)' 4000; done; }
pod '{"type": "all-reduce", "input": "a{rank}.npy", "output": "o{rank}.npy"}'
for odd in 0 2; do
	usual
	array $odd '<f4' '(998,)' 3992
	exits 2 sim pod.json
	says err "a$odd.npy has 998 elements" 1000
	array $odd '<i4' '(10, 100)' 4000
	exits 2 run pod.json
	says err "a$odd.npy holds int32" fp32
	array $odd '<f4' '(100, 10)' 4000
	exits 2 check pod.json
	says err "a$odd.npy has the shape (100, 10)" "(10, 100)"
done
absent o0.npy
exits 0 check pod.json --node 'gpu[0-1]'
usual
exits 2 sim pod.json --set workloads.0.count=999
says err 1000 999
exits 2 sim pod.json --set workloads.0.op=xor
says err "for integers"
exits 2 sim pod.json --set workloads.0.type=reduce-scatter --set 'workloads.0.members=gpu[0-2]'
says err "do not divide among 3 ranks"
exits 0 sim pod.json
grep -qaF '(10, 100)' o3.npy || fail "the shape was not kept"

# What check prints is the same pod.
exits 0 check pod.json --sim --json
holds out '.workloads[0] | .count == 1000 and .dtype == "fp32"'
mv out exported.json
exits 0 check exported.json --sim --json
cmp out exported.json

for rank in 0 1 2 3; do array "$rank" '<f4' '(0,)' 0; done
exits 0 sim pod.json --json
holds out '.ok and (.workloads[0] | .bytes == 0 and .gbps == 0)'
grep -qaF '(0,)' o0.npy || fail "the output is not empty"
