#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# `flitway bench mpi`: its cases run, it notices wrong results, and its processes end with it.
# shellcheck source=tests/e2e/mpi.sh
source "$(dirname "$0")/mpi.sh"

need mpirun mpicc
brief=(--runs 1 --duration 1ms)

exits 0 bench 'mpi/@(*-8B?(-odd)|*-64KiB-keyed|*barrier)' "${brief[@]}" --json
holds out 'length == 60 and all(.[]; .value > 0 and .baseline_value > 0 and
	(.ratio - .value / .baseline_value | fabs) < 1e-6)'
holds out '.["mpi/allreduce-fp64-8B-odd"].unit == "k/s" and .["mpi/ibcast-64KiB-keyed"].unit == "Gb/s" and
	([.["mpi/barrier", "mpi/barrier/shm", "mpi/allreduce-bf16-8B"].baseline] ==
	 ["Open MPI over TCP", "Open MPI over shared memory", "fp32 through libflitway"])'
exits 0 bench 'mpi/allreduce-*-@(8B|64B)*' --quick "${brief[@]}" --json
holds out 'keys == ["mpi/allreduce-bf16-8B", "mpi/allreduce-fp32-8B", "mpi/allreduce-fp32-8B/shm"]'
exits 2 bench mpi/scan
says err "unknown case" mpi/allreduce-fp32-8B

mkdir other
exits 1 bench mpi/barrier --build other
says err other/flitway-bench-mpi "install Open MPI"
ln -s "$FLITWAY" "$build/libflitway.so.0" other
cp "$build/flitway-bench-mpi" other
# This preload loses the last element of a broadcast, and takes nothing else.
cat >wrong.c <<'END'
#include <mpi.h>
int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
	return PMPI_Bcast(buffer, count - 1, type, root, comm);
}
END
mpicc -shared -fPIC wrong.c -o other/libflitway-mpi.so
exits 1 bench mpi/bcast-4KiB "${brief[@]}" --build other
says err "through the switch" "its result is wrong"
exits 1 bench mpi/barrier "${brief[@]}" --build other
says err "the figures are void"

descendants() {
	local child
	grep -ohsE '[0-9]+' "/proc/$1"/task/*/children | while read -r child; do
		echo "$child"
		descendants "$child" || true
	done
}
has_all_processes() { mapfile -t processes < <(descendants "$bench") && ((${#processes[@]} == 11)); }
is_gone() { ! grep -qs '^State:\s*[^Z[:space:]]' "/proc/$1/status"; }

"$FLITWAY" bench mpi/barrier --runs 1000 &
bench=$!
eventually "the switch, two launchers and eight ranks" has_all_processes
kill -KILL "$bench"
for process in "${processes[@]}"; do eventually "process $process to end" is_gone "$process"; done
