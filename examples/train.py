"""Trains a small transformer, written in JAX, under three kinds of parallelism.

Only the specs differ between them. Each run prints its losses beside JAX's own.

    python examples/train.py
    python examples/train.py --backend jax
    mpiexec -n 8 python examples/train.py --backend mpi
"""

import argparse
import io
import math
import sys
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import meshir as mi
from meshir import Mesh, P

VOCABULARY, SEQUENCE, BATCH = 64, 16, 16
WIDTH, HIDDEN, HEADS, LAYERS = 64, 256, 4, 2
LEARNING_RATE, MOMENTUM = 0.1, 0.9

MESH = Mesh((2, 4), ("data", "model"))
EVERY_AXIS = ("data", "model")


class Plan(NamedTuple):
    """The specs of the tokens, and of each kind of weight."""

    tokens: P
    tables: P
    widening: P
    narrowing: P

    def weights(self):
        layer = dict.fromkeys(["q", "k", "v", "up"], self.widening)
        layer |= dict.fromkeys(["out", "down"], self.narrowing)
        return {"words": self.tables, "places": P(), "layers": [layer] * LAYERS}


PLANS = {
    "data": Plan(P(EVERY_AXIS), P(), P(), P()),
    "tensor": Plan(P("data"), P("model"), P(None, "model"), P("model")),
    "fully-sharded": Plan(P(EVERY_AXIS), P(EVERY_AXIS), P(EVERY_AXIS), P(EVERY_AXIS)),
}


def initial_weights(rng):
    def matrix(rows, columns):
        return rng.standard_normal((rows, columns), np.float32) / math.sqrt(max(rows, WIDTH))

    def layer():
        attention = {name: matrix(WIDTH, WIDTH) for name in ("q", "k", "v", "out")}
        return attention | {"up": matrix(WIDTH, HIDDEN), "down": matrix(HIDDEN, WIDTH)}

    layers = [layer() for _ in range(LAYERS)]
    return {"words": matrix(VOCABULARY, WIDTH), "places": matrix(SEQUENCE, WIDTH), "layers": layers}


def make_batch(rng):
    """Rows that count upwards in steps of one, two or three, and their next tokens."""
    starts, steps = rng.integers(VOCABULARY, size=(BATCH, 1)), rng.integers(1, 4, size=(BATCH, 1))
    tokens = ((starts + steps * np.arange(SEQUENCE + 1)) % VOCABULARY).astype(np.int32)
    return tokens[:, :-1], tokens[:, 1:]


def block(x, layer):
    h = jax.nn.standardize(x)
    q, k, v = ((h @ layer[name]).reshape(*x.shape[:2], HEADS, -1) for name in "qkv")
    x += jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ layer["out"]
    return x + jax.nn.gelu(jax.nn.standardize(x) @ layer["up"]) @ layer["down"]


def loss_of(weights, tokens, targets):
    x = weights["words"][tokens] + weights["places"]
    for layer in weights["layers"]:
        x = block(x, layer)
    scores = jax.nn.log_softmax(jax.nn.standardize(x) @ weights["words"].T)
    return -jnp.take_along_axis(scores, targets[..., None], -1).mean()


def step(weights, velocity, tokens, targets):
    """One step of gradient descent with momentum."""
    loss, gradient = jax.value_and_grad(loss_of)(weights, tokens, targets)
    velocity = jax.tree.map(lambda v, g: MOMENTUM * v + g, velocity, gradient)
    return jax.tree.map(lambda w, v: w - LEARNING_RATE * v, weights, velocity), velocity, loss


def specs_of(plan):
    """The specs of the arguments and of the results of `step`."""
    state = plan.weights(), plan.weights()
    return (*state, plan.tokens, plan.tokens), (*state, P())


def partitioned_step(plan, backend=None):
    in_specs, out_specs = specs_of(plan)
    traceable = mi.from_jax(step)
    return mi.jit(traceable, mesh=MESH, in_specs=in_specs, out_specs=out_specs, backend=backend)


def initial_state():
    weights = initial_weights(np.random.default_rng(0))
    return weights, jax.tree.map(np.zeros_like, weights)


def train(step, steps):
    """Yields the loss of each step. The state stays on the devices in between."""
    rng, state = np.random.default_rng(1), initial_state()
    for _ in range(steps):
        *state, loss = step(*state, *make_batch(rng))
        yield float(loss)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plan", choices=PLANS, action="append", help="default: all")
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--report", action="store_true", help="print each plan's collectives")
    parser.add_argument("--backend", choices=["threads", "mpi", "jax"])
    options = parser.parse_args()

    # Without an accelerator, JAX has one device unless it is asked for more.
    jax.config.update("jax_num_cpu_devices", MESH.size)
    if mi.device_put(0, MESH, P(), backend=options.backend).devices[0] != 0:
        sys.stdout = io.StringIO()  # One rank prints.
    expected = list(train(jax.jit(step), options.steps))
    for name in options.plan or PLANS:
        ours = partitioned_step(PLANS[name], options.backend)
        report = ours.trace(*initial_state(), *make_batch(np.random.default_rng())).report()
        print(f"\n{name}: {report.bytes_per_device:,} bytes per device and step")
        if options.report:
            print(report)
        for number, loss in enumerate(train(ours, options.steps)):
            print(f"  step {number:3}   loss {loss:.5f}   JAX {expected[number]:.5f}")


if __name__ == "__main__":
    main()
