#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# libflitway-mpi.so under a program of ours.
# shellcheck source=tests/e2e/mpi.sh
source "$(dirname "$0")/mpi.sh"

cases=$build/tests/client/mpi_cases

switched 1200 "$cases"
says err "$(cat out)"

switched 1200 "$cases" single
says err "$(cat out)"

switched 1 "$cases" pause

launch switch "$FLITWAY_POD" --node sw0 --serve
! (preloaded "$cases" mismatch) 2>/dev/null || fail "a reduction failed, and the job did not"
says err "an earlier MPI_Reduce has failed: flitway: "
stop switch INT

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
