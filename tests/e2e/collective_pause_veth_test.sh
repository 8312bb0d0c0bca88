#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Ranks and switches that are stopped for a while, on veth pairs in a namespace that ends with the test.
if [[ ${1:-} != inside ]]; then
	unshare --net ip link add type veth 2>/dev/null || exit 77
	exec unshare --net bash "$0" inside
fi
# shellcheck source=tests/e2e/paused_ranks.sh
source "$(dirname "$0")/paused_ranks.sh"

for node in gpu0 gpu1; do
	ip link add "to-$node" type veth peer name "from-$node"
	ip link set "to-$node" up
	ip link set "from-$node" up
done
outlast "$(ports gpu0 from-gpu0 to-gpu0)" "$(ports gpu1 from-gpu1 to-gpu1)"
outlast "$(ports gpu0 from-gpu0 to-gpu0)" "$(ports gpu1 from-gpu1 to-gpu1)" ring
