"""Runs an MLP on eight devices, with the batch split over `data` and its weights over `model`."""

import argparse
import timeit

import numpy as np
import rich

import meshir as mi
from meshir import Mesh, P

mesh = Mesh((2, 4), ("data", "model"))


@mi.jit(mesh=mesh, in_specs=(P("data"), P(None, "model"), P("model")), out_specs=P("data"))
def mlp(x, w1, w2):
    return np.maximum(x @ w1, 0) @ w2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--save", metavar="FILE", help="write the program, for mesh-opt or mesh-run"
    )
    options = parser.parse_args()

    rng = np.random.default_rng(0)
    x = mi.device_put(rng.standard_normal((8, 256, 768), np.float32), mesh, P("data"))
    w1 = mi.device_put(rng.standard_normal((768, 3072), np.float32), mesh, P(None, "model"))
    w2 = mi.device_put(rng.standard_normal((3072, 768), np.float32), mesh, P("model"))

    program = mlp.trace(x, w1, w2)
    if options.save:
        program.save(options.save)
    local = program.partition()
    print(local)
    report = local.report()
    rich.print(report)

    print(f"\nerror against NumPy: {mi.check(mlp, x, w1, w2):.1e}")
    seconds = min(timeit.repeat(lambda: mlp(x, w1, w2), number=1, repeat=5))
    rate = report.flops_per_device * mesh.size / seconds / 1e9
    print(f"time: {seconds * 1e3:.1f} ms ({rate:.0f} GFLOP/s)")


if __name__ == "__main__":
    main()
