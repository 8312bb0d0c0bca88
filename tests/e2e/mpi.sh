# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=bash
# For the end-to-end tests of libflitway-mpi.so.

# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "${BASH_SOURCE[0]}")/../dataplane/processes.sh"

build=$(dirname "$FLITWAY")
[[ -e $build/libflitway-mpi.so ]] || skip "it was built without Open MPI"
export FLITWAY_SOCKETS=$PWD FLITWAY_POD=$SOURCE/examples/pod.json FLITWAY_MPI_STATS=1
# Two mpiruns that start together race to make their common folder.
export TMPDIR=$PWD

# plain ARGUMENT...: four ranks, or as many as RANKS says, with their output in ./out and ./err.
plain() {
	"$SOURCE/examples/mpirun_tcp.sh" --timeout 120 -n "${RANKS:-4}" "$@" >out 2>err </dev/null ||
		fail "mpirun $* failed: $(head -c 3000 err out)"
}

preloaded() { plain -x LD_LIBRARY_PATH="$build" -x LD_PRELOAD="${PRELOAD:-libflitway-mpi.so}" "$@"; }

# switched LEAST_BYTES ARGUMENT...: by its own report, a new switch ran each call that it was sent.
switched() {
	local calls

	launch switch "$FLITWAY_POD" --node sw0 --serve
	preloaded "${@:2}"
	stop switch INT
	calls=$(grep -oP 'sent \K[1-9]\d*' err) || fail "no call went through the switch: $(cat err)"
	holds switch.json ".switches[0] | .collectives >= $calls and .reduced_bytes >= $1"
}
