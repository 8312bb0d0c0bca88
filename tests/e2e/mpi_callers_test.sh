#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# libflitway-mpi.so takes calls that come through a profiler, or from Fortran.
# shellcheck source=tests/e2e/mpi.sh
source "$(dirname "$0")/mpi.sh"

need mpicc
cat >sum.c <<'END'
#include <mpi.h>
int main(int argc, char **argv)
{
	int count = 1, words[2] = {0};
	double half = 0.5;
	MPI_Request request;
	MPI_Comm comm;

	MPI_Init(&argc, &argv);
	MPI_Comm_dup(MPI_COMM_WORLD, &comm);
	MPI_Iallreduce(MPI_IN_PLACE, &half, 1, MPI_DOUBLE, MPI_SUM, comm, &request);
	MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, comm);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	words[0] = words[1] = 7;
	MPI_Bcast(words, 2, MPI_INT, 0, comm);
	MPI_Scan(MPI_IN_PLACE, words, 1, MPI_INT, MPI_MAX, comm);
	MPI_Finalize();
	return count != 4 || half != 2 || words[0] != 7;
}
END
cat >profiler.c <<'END'
#include <mpi.h>
#include <stdio.h>
static int seen;
int MPI_Init(int *argc, char ***argv) { return seen++, PMPI_Init(argc, argv); }
int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *made) { return seen++, PMPI_Comm_dup(comm, made); }
int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
	return seen++, PMPI_Allreduce(in, out, count, type, op, comm);
}
int MPI_Finalize(void) { return printf("the profiler saw %d calls\n", seen), PMPI_Finalize(); }
END
mpicc sum.c -o sum
mpicc -shared -fPIC profiler.c -o libprofiler.so
mpicc sum.c profiler.c -o sum_with_profiler
mpicc sum.c -o sum_with_library -L. -lprofiler
STATISTICS="sent 3 calls through the switch, and left 1 to MPI"

# beside PRELOADS PROGRAM...: sets `others` to the arguments of one more rank for each such pair.
beside() {
	others=()
	for ((; $# > 0; )); do
		others+=(: -n 1 -x LD_LIBRARY_PATH="$build:$PWD" -x LD_PRELOAD="$1" "$2")
		shift 2
	done
}

# The profiler is before the preload, behind it, in the program, and in a library of the program.
beside libflitway-mpi.so:libprofiler.so ./sum libflitway-mpi.so ./sum_with_profiler \
	libflitway-mpi.so ./sum_with_library
RANKS=1 PRELOAD=./libprofiler.so:libflitway-mpi.so switched 1 ./sum "${others[@]}"
says err "$STATISTICS"
[[ $(grep -cx "the profiler saw 3 calls" out) == 4 ]] || fail "a profiler missed calls: $(cat out)"

need mpifort gfortran
cat >sum.F90 <<'END'
program total
#ifdef F08
  use mpi_f08
  type(MPI_Comm) comm
  type(MPI_Request) request
  type(MPI_Datatype) wide
#else
  use mpi
  integer comm, request, wide
#endif
  integer :: count = 1, words(2) = 0, status
  double precision, asynchronous :: half = 0.5

  call MPI_Init(status)
  call MPI_Comm_dup(MPI_COMM_WORLD, comm, status)
#ifdef F08
  call MPI_Type_create_f90_real(15, MPI_UNDEFINED, wide, status)
#else
  wide = MPI_DOUBLE_PRECISION
#endif
  call MPI_Iallreduce(MPI_IN_PLACE, half, 1, wide, MPI_SUM, comm, request, status)
  call MPI_Allreduce(MPI_IN_PLACE, count, 1, MPI_INTEGER, MPI_SUM, comm, status)
  call MPI_Wait(request, MPI_STATUS_IGNORE, status)
  call MPI_Bcast(words, 1, MPI_2INTEGER, 0, comm, status)
  call MPI_Scan(MPI_IN_PLACE, words, 1, MPI_INTEGER, MPI_MAX, comm, status)
  call MPI_Finalize(status)
  if (count /= 4 .or. half /= 2 .or. any(words /= 7)) stop 1
end
END
mpifort sum.F90 -o sum_f90
mpifort sum.F90 -DF08 -o sum_f08
beside libflitway-mpi.so ./sum_f90 libflitway-mpi.so ./sum_f08
RANKS=2 switched 1 ./sum "${others[@]}"
says err "$STATISTICS"
