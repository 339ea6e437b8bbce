"""Multiplies two matrices that are both split by rows, while no device holds either whole.

Each device keeps its rows of `a`. The blocks of `b` travel round the ring, one step at a time.
"""

import numpy as np

import meshir as mi
from meshir import Mesh, P

DEVICES = 4
ONWARDS = [(i, (i + 1) % DEVICES) for i in range(DEVICES)]


@mi.jit(mesh=Mesh(DEVICES, "ring"))
@mi.shard_map(in_specs=(P("ring"), P("ring")), out_specs=P("ring"))
def ring_matmul(a, b):
    def product(step, block):
        owner = (mi.axis_index("ring") - step) % DEVICES
        return mi.dynamic_slice(a, (0, owner * len(block)), (len(a), len(block))) @ block

    def pass_on(step, state):
        block = mi.ppermute(state[1], "ring", ONWARDS)
        return state[0] + product(step, block), block

    return mi.fori_loop(1, DEVICES, pass_on, (product(0, b), b))[0]


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, 256, 256), np.float32)
    print(ring_matmul.trace(a, b).report())
    np.testing.assert_allclose(ring_matmul(a, b), a @ b, atol=1e-3)
    print("\nThe product matches NumPy's.")
