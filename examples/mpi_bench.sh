#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# mpi_bench.sh [BUILD]: three cases of `flitway bench mpi`: an fp32 all-reduce of 8 B, 64 KiB and 16 MiB.
exec "${1:-$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../build}/flitway" bench --quick 'mpi/allreduce-fp32-*'
