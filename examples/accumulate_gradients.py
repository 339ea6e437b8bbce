"""Adds up the gradients of several microbatches, and communicates once, after the loop."""

import numpy as np

import meshir as mi
from meshir import Mesh, P


def gradient(w, x, y):
    """That of half the squared error of a linear model."""
    return x.T @ (x @ w - y)


@mi.jit(mesh=Mesh(4, "data"))
@mi.shard_map(in_specs=(P(), P(None, "data"), P(None, "data")), out_specs=P())
def total_gradient(w, xs, ys):
    def accumulate(total, microbatch):
        # Each device now holds an addend, and the checker lets only linear ops near it.
        return total + mi.pcast(gradient(w, *microbatch), "data", to="unreduced"), None

    total, _ = mi.scan(accumulate, np.zeros_like(w), (xs, ys))
    print("after the loop:", mi.typeof(total))
    return mi.psum(total, "data")


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    w, xs, ys = (rng.standard_normal(shape) for shape in [(32, 8), (6, 16, 32), (6, 16, 8)])
    program = total_gradient.trace(w, xs, ys)
    print(program.report())
    expected = gradient(w, xs.reshape(-1, 32), ys.reshape(-1, 8))
    np.testing.assert_allclose(program.compile()(w, xs, ys), expected)
    print("\nThe gradient matches NumPy's.")
