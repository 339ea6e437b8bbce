"""A tensor-parallel transformer block whose arguments are in place, beside JAX."""

import dataclasses
import os

import numpy as np

import _rivals
from _models import WORKLOADS
from _peak import peak_flops
from _timing import alternate


def compare(data: int, model: int) -> None:
    workload = WORKLOADS["block, tensor parallel"]
    workload = dataclasses.replace(workload, mesh={"d": data, "m": model})
    ours, theirs = _rivals.ours(workload), _rivals.theirs(workload)
    our_args, their_args = _rivals.placed_arguments(workload)
    np.testing.assert_allclose(ours(*our_args), theirs(*their_args), atol=1e-3)

    our_time, their_time = alternate(
        lambda: ours(*our_args), lambda: theirs(*their_args).block_until_ready()
    )
    rate = ours.trace(*our_args).report().flops_per_device * data * model / our_time
    cores = min(len(os.sched_getaffinity(0)), data * model)
    print(
        f"{data}x{model}  meshir {our_time * 1e3:4.0f} ms   JAX {their_time * 1e3:4.0f} ms   "
        f"speed-up {their_time / our_time:.2f}   {rate / 1e9:.0f} GFLOP/s, "
        f"{rate / cores / peak_flops():.0%} of the FMA peak of {cores} cores"
    )


if __name__ == "__main__":
    print(__doc__)
    compare(1, 2)
    compare(2, 4)
