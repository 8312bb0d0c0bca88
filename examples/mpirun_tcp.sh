#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# mpirun_tcp.sh ARGUMENT...: Open MPI's mpirun on this machine, over TCP on loopback, for ranks that
# share CPUs. Root gets a network namespace for it, so give the switch FLITWAY_SOCKETS too.
set -euo pipefail

launcher=()
if unshare --net true 2>/dev/null; then
	launcher=(unshare --net sh -c 'ip link set lo up && exec "$@"' sh)
fi
exec "${launcher[@]}" mpirun --allow-run-as-root --oversubscribe --bind-to none \
	--mca mpi_yield_when_idle 1 --mca pml ob1 --mca btl self,tcp --mca osc pt2pt \
	--mca btl_tcp_if_include lo --mca oob_tcp_if_include lo "$@"
