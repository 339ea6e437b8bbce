"""An all_reduce on 2 ranks, against calling mpi4py directly."""

import shutil
import subprocess
import sys
import sysconfig

import numpy as np

import meshir as mi
from _timing import alternate

RANKS = 2


def compare(comm, name, ours, theirs, count, **options):
    ours, theirs = (seconds * 1e6 / count for seconds in alternate(ours, theirs, **options))
    if comm.rank == 0:
        print(
            f"{name:22} meshir {ours:7.2f} us   mpi4py {theirs:7.2f} us   ratio {ours / theirs:.2f}"
        )


def measure_long(comm, mesh):
    x, addends = np.full(1 << 20, comm.rank + 1, np.float32), mi.P(unreduced="d")
    total = np.empty_like(x)
    sharded = mi.ShardedArray.from_shards([x], mesh, addends, x.shape, backend="mpi")
    all_reduce = mi.jit(lambda x: x, mesh=mesh, in_specs=addends, out_specs=mi.P(), backend="mpi")
    comm.Allreduce(x, total)
    np.testing.assert_array_equal(all_reduce(sharded).shards[0], total)
    calls = (lambda: all_reduce(sharded), lambda: comm.Allreduce(x, total))
    compare(comm, "4 MiB", *calls, 1, rounds=201, repeats=5)


def measure_short(comm, mesh, count):
    x, total = np.ones(1), np.empty(1)

    def ours(x):
        # Otherwise the compiler would gather x once, before the loop.
        add = mi.shard_map(
            lambda x: x + mi.psum(x, "d") * 2**-20,
            in_specs=mi.P("d"),
            out_specs=mi.P("d"),
        )
        return mi.fori_loop(0, count, lambda _, x: add(x), x)

    def theirs():
        for _ in range(count):
            comm.Allreduce(x, total)

    sharded = mi.device_put(np.ones(RANKS), mesh, mi.P("d"), backend="mpi")
    run = mi.jit(ours, mesh=mesh, out_specs=mi.P("d"), backend="mpi")
    (collective,) = run.trace(sharded).report().collectives
    assert (collective.op, collective.trips or 1) == ("all_reduce", count)
    np.testing.assert_allclose(run(sharded), (1 + RANKS * 2**-20) ** count)
    compare(comm, f"8 bytes, {count:,} a call", lambda: run(sharded), theirs, count, rounds=201)


def measure():
    from mpi4py import MPI

    comm, mesh = MPI.COMM_WORLD, mi.Mesh(RANKS, "d")
    if comm.rank == 0:
        print(__doc__)
    measure_long(comm, mesh)
    for count in (1000, 1):
        measure_short(comm, mesh, count)


if __name__ == "__main__":
    if sys.argv[1:] == ["--rank"]:
        measure()
    else:
        mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"
        sys.exit(subprocess.call([mpiexec, "-n", str(RANKS), sys.executable, __file__, "--rank"]))
