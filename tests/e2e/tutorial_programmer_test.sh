#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The tutorial for programmers works as it is written.
# shellcheck source=tests/e2e/tutorial.sh
source "$(dirname "$0")/tutorial.sh"

need mpicc mpirun
[[ -e $(dirname "$FLITWAY")/libflitway-mpi.so ]] || skip "it was built without Open MPI"

# The ranks keep to loopback, and for root to a network namespace of their own.
export FLITWAY_SOCKETS=$SCRATCH
mpirun() { "$SOURCE/examples/mpirun_tcp.sh" --timeout 120 "$@"; }

follow programmer
