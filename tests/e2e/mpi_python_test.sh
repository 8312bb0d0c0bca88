#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# A program that uses mpi4py gets the same results through the switch as without it.
# shellcheck source=tests/e2e/mpi.sh
source "$(dirname "$0")/mpi.sh"

/usr/bin/python3 -c 'import mpi4py' 2>/dev/null || skip "it needs python3-mpi4py"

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
