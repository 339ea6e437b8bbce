"""A 4 MiB all_reduce on 2 ranks, against calling mpi4py directly."""

import shutil
import subprocess
import sys
import sysconfig

import numpy as np

import meshir as mi
from _timing import alternate

RANKS, COUNT = 2, 1 << 20


def measure():
    from mpi4py import MPI

    comm, mesh, addends = MPI.COMM_WORLD, mi.Mesh(RANKS, "d"), mi.P(unreduced="d")
    x = np.full(COUNT, comm.rank + 1, np.float32)
    total = np.empty_like(x)
    sharded = mi.ShardedArray.from_shards([x], mesh, addends, x.shape, backend="mpi")
    all_reduce = mi.jit(lambda x: x, mesh=mesh, in_specs=addends, out_specs=mi.P(), backend="mpi")
    comm.Allreduce(x, total)
    np.testing.assert_array_equal(all_reduce(sharded).shards[0], total)

    calls = (lambda: all_reduce(sharded), lambda: comm.Allreduce(x, total))
    ours, theirs = alternate(*calls, rounds=201, repeats=5)
    if comm.rank == 0:
        print(__doc__)
        print(
            f"meshir {ours * 1e6:.0f} us   mpi4py {theirs * 1e6:.0f} us   ratio {ours / theirs:.2f}"
        )


if __name__ == "__main__":
    if sys.argv[1:] == ["--rank"]:
        measure()
    else:
        mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"
        sys.exit(subprocess.call([mpiexec, "-n", str(RANKS), sys.executable, __file__, "--rank"]))
