"""The time of a tiny call on 8 devices, against JAX."""

import jax
import numpy as np

import meshir as mi
from _timing import alternate

DEVICES = 8
FUNCTIONS = {"x + 1": lambda x: x + 1, "x.sum()": lambda x: x.sum()}


def compare(name, function):
    x = np.arange(DEVICES * 16, dtype=np.float32).reshape(DEVICES, 16)
    mesh = mi.Mesh(DEVICES, "d")
    ours, our_x = mi.jit(function, mesh=mesh), mi.device_put(x, mesh, mi.P("d"))
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "d"), jax.P("d"))
    theirs, their_x = jax.jit(function), jax.device_put(x, sharding)
    np.testing.assert_array_equal(ours(our_x), theirs(their_x))

    calls = (lambda: ours(our_x), lambda: theirs(their_x).block_until_ready())
    our_time, their_time = alternate(*calls, repeats=200)
    print(
        f"{name:8} meshir {our_time * 1e6:6.1f} us   JAX {their_time * 1e6:6.1f} us   "
        f"ratio {our_time / their_time:.2f}"
    )


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", DEVICES)
    print(__doc__)
    for name, function in FUNCTIONS.items():
        compare(name, function)
