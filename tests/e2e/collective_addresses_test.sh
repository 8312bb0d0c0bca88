#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# A collective's `address` is refused if another workload may use that memory meanwhile.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

# pod KEYS OTHER: a sum on gpu0 and gpu1, whose buffers fill 0x100000-0x101fff, and another workload.
pod() {
	cat >pod.json <<-END
		{"switches": [{"name": "sw0"}], "accelerators": [{"name": "gpu[0-3]", "memory": "4MiB"}],
		 "links": [{"from": "gpu[0-3]", "to": "sw0"}],
		 "workloads": [{"name": "sum", "type": "all-reduce", "members": "gpu[0-1]",
		                "address": "0x100000", "dtype": "int32", $1},
		               {"name": "other", $2}]}
	END
}

refused() {
	pod "$@"
	exits 2 sim pod.json
	says err overlap '"after"'
}

accepted() {
	pod "$@"
	exits 0 sim pod.json --json
	flawless out
}

head -c 4096 /dev/zero >in.bin
count='"count": 1024'
max='"type": "all-reduce", "op": "max", "dtype": "int32"'
refused "$count" "$max"', "count": 1, "address": "0x101fff"'
says err pod.json:4 workloads.0.address 0x100000-0x101fff 'other uses at 0x101fff in gpu0'
refused "$count" "$max"', "count": 1, "address": "0xffff9", "start": "1s"'
refused "$count" "$max"', "input": "in.bin", "address": "0xff000"'
refused '"input": "in.bin"' "$max"', "input": "in.bin", "address": "0x101000"'
accepted "$count" "$max"', "count": 1, "address": "0x102000"'
accepted "$count" "$max"', "count": 1, "address": "0xffff8"'
accepted "$count"', "in_place": true' "$max"', "count": 1, "address": "0x101000"'
accepted "$count" "$max"', "count": 1, "address": "0x100000", "members": "gpu[2-3]"'
accepted "$count" "$max"', "count": 1, "address": "0x100000", "after": "sum"'
accepted "$count"', "after": "other"' "$max"', "count": 1, "address": "0x100000"'
accepted "$count" "$max"', "count": 150000'

refused "$count" '"type": "atomic", "count": 1, "address": "0x101ff8"'
accepted "$count" '"type": "atomic", "count": 1, "address": "0x102000"'
for type in read write; do
	# Each sender has a slice, and uses its start.
	refused "$count" '"type": "'$type'", "bytes": 1024'
	refused "$count" '"type": "'$type'", "from": "gpu2", "to": "gpu1", "bytes": "0x100001"'
	accepted "$count" '"type": "'$type'", "from": "gpu2", "to": "gpu1", "bytes": "0x100000"'
	accepted "$count" '"type": "'$type'", "bytes": 1024, "to": "gpu[2-3]"'
done
