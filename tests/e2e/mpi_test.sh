#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# libflitway-mpi.so under a program of ours, and under two that are not.
# shellcheck source=tests/dataplane/processes.sh
source "$(dirname "$0")/../dataplane/processes.sh"

build=$(dirname "$FLITWAY")
cases=$build/tests/client/mpi_cases
hpcc_input=/usr/share/doc/hpcc/examples/_hpccinf.txt
[[ -e $build/libflitway-mpi.so ]] || skip "it was built without Open MPI"
export FLITWAY_SOCKETS=$PWD FLITWAY_POD=$SOURCE/examples/pod.json FLITWAY_MPI_STATS=1

# plain ARGUMENT...: four ranks, with their output in ./out and ./err.
plain() {
	"$SOURCE/examples/mpirun_tcp.sh" --timeout 120 -n 4 "$@" >out 2>err </dev/null ||
		fail "mpirun $* failed: $(head -c 3000 err out)"
}

preloaded() { plain -x LD_LIBRARY_PATH="$build" -x LD_PRELOAD=libflitway-mpi.so "$@"; }

# switched LEAST_BYTES ARGUMENT...: by its own report, a new switch ran each call that it was sent.
switched() {
	local calls

	launch switch "$FLITWAY_POD" --node sw0 --serve
	preloaded "${@:2}"
	stop switch INT
	calls=$(grep -oP 'sent \K[1-9]\d*' err) || fail "no call went through the switch: $(cat err)"
	holds switch.json ".switches[0] | .collectives >= $calls and .reduced_bytes >= $1"
}

switched 1200 "$cases"
says err "$(cat out)"

switched 1 "$cases" pause

# If one rank cannot join, none does, and the reason is given once.
launch switch "$FLITWAY_POD" --node sw0,gpu2 --serve
eventually "the switch to start" has_started switch
preloaded "$cases"
says err "rank 2: node gpu2 is already running" "sent 0 calls"
(($(wc -l <err) == 2)) || fail "it said more: $(cat err)"
stop switch INT

launch switch "$FLITWAY_POD" --node sw0 --serve
preloaded -x FLITWAY_MPI_TIMEOUT=2 "$cases" "${pid_of[switch]}"
finish switch 137

if ! command -v hpcc >/dev/null || ! /usr/bin/python3 -c 'import mpi4py' 2>/dev/null; then
	skip "the rest needs hpcc and python3-mpi4py"
fi

# Eighths add up exactly, in whatever order.
cat >reduce.py <<'END'
import array, hashlib
from mpi4py import MPI
for code, op in ("d", MPI.SUM), ("f", MPI.MAX), ("f", MPI.SUM):
    mine = array.array(code, ((i * (MPI.COMM_WORLD.rank + 3)) % 1009 / 8 for i in range(50000)))
    result = array.array(code, bytes(len(mine) * mine.itemsize))
    MPI.COMM_WORLD.Allreduce(mine, result, op)
    digests = MPI.COMM_WORLD.gather(hashlib.sha256(result).hexdigest())
    if digests:
        print(digests, sum(result))
END
plain /usr/bin/python3 reduce.py
mv out expected
switched 800000 /usr/bin/python3 reduce.py
diff expected out

sweeping || exit 0

# What hpcc computes, without how long it took.
answers() {
	grep -E '^(Success|HPL_(Anorm|Xnorm|Rnorm|BnormI)\w*|PTRANS_residual|\w+_(Errors|maxErr))=' hpccoutf.txt
	rm hpccoutf.txt
}
sed 's/^1000 /200 /' "$hpcc_input" >hpccinf.txt
plain hpcc
answers >expected
says expected Success=1 HPL_RnormI= MPIFFT_maxErr= MPIRandomAccess_Errors=0
switched 1 hpcc
answers | diff expected -
