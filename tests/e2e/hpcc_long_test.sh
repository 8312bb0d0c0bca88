#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The HPC Challenge benchmark gets the same results through the switch as without it.
# shellcheck source=tests/e2e/mpi.sh
source "$(dirname "$0")/mpi.sh"

need hpcc

# What hpcc computes, without how long it took.
answers() {
	grep -E '^(Success|HPL_(Anorm|Xnorm|Rnorm|BnormI)\w*|PTRANS_residual|\w+_(Errors|maxErr))=' hpccoutf.txt
	rm hpccoutf.txt
}
sed 's/^1000 /200 /' /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
plain hpcc
answers >expected
says expected Success=1 HPL_RnormI= MPIFFT_maxErr= MPIRandomAccess_Errors=0
switched 1 hpcc
answers | diff expected -
