#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# mpi_bench.sh [BUILD]: times all-reduce on 4 ranks, through the switch and through Open MPI over TCP.
set -euo pipefail

examples=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
build=$(realpath "${1:-$examples/../build}")
for file in flitway libflitway-mpi.so examples/mpi_bench; do
	if [[ ! -e $build/$file ]]; then
		echo "mpi_bench.sh: $build/$file is missing; install Open MPI, and build everything" >&2
		exit 2
	fi
done

scratch=$(mktemp -d)
export FLITWAY_SOCKETS=$scratch FLITWAY_POD=$examples/pod.json FLITWAY_MPI_STATS=1
"$build/flitway" run "$FLITWAY_POD" --node sw0 --serve >/dev/null &
switch=$!
trap 'kill "$switch"; wait "$switch"; rm -rf "$scratch"' EXIT

# By name, since LD_PRELOAD cannot hold a path with a space.
"$examples/mpirun_tcp.sh" -n 4 -x LD_LIBRARY_PATH="$build" -x LD_PRELOAD=libflitway-mpi.so \
	"$build/examples/mpi_bench" 2>"$scratch/errors" && status=0 || status=$?
cat "$scratch/errors" >&2
if ! grep -q 'and left 0 to MPI' "$scratch/errors"; then
	echo "mpi_bench.sh: not every call went through the switch, so the figures are void" >&2
	status=1
fi
exit "$status"
