"""What the checker accepts is true: random manual programs are run, and compared with a model.

The generator knows no typing rule. It proposes steps, and keeps those that the checker accepts.
In the model a value has two leading dimensions for the devices, and is never left unreduced.
"""

import os

import numpy as np
from hypothesis import given, note, settings
from hypothesis import strategies as st

import meshir as mi
from meshir import Mesh, P

AXES = ("x", "y")
IN_SPECS = (P(AXES), P("x"), P("y"), P())
STEPS = {}


def step(model):
    """`model` takes the operands, the axis, and whether the first is unreduced along it."""
    return lambda function: STEPS.setdefault(function.__name__, (function, model))


def spread(array, like):
    return np.broadcast_to(array, like.shape)


def summed(a, axis, is_unreduced=False):
    return a if is_unreduced else spread(a.sum(axis, keepdims=True), a)


def position(a, axis):
    return np.indices(a.shape)[axis]


def is_positive(a):
    return a.sum((2, 3), keepdims=True) > 0


def local(name, function):
    STEPS[name] = (lambda a, b, c, _: function(a, b), lambda a, b, c, *_: function(a, b))


local("add", lambda a, b: a + b)
local("subtract", lambda a, b: a - b)
local("multiply", lambda a, b: a * b)
local("matmul", lambda a, b: a @ b)
local("abs", lambda a, b: abs(a))
local("shift", lambda a, b: a + 1)
local("scale", lambda a, b: -2 * a)
local("zeros", lambda a, b: np.zeros_like(a))
local("rows", lambda a, b: np.concatenate([a[..., 1:, :], b[..., :1, :]], -2))
local("cumsum", lambda a, b: np.cumsum(a, -1).swapaxes(-1, -2))


@step(lambda a, b, c, *_: np.where(a > 0, b, c))
def select(a, b, c, axis):
    return np.where(a > 0, b, c)


@step(lambda a, b, c, axis, is_unreduced: summed(a, axis, is_unreduced))
def psum(a, b, c, axis):
    return mi.psum(a, axis)


@step(lambda a, b, c, axis, _: spread(a.max(axis, keepdims=True), a))
def pmax(a, b, c, axis):
    return mi.pmax(a, axis)


@step(lambda a, b, c, axis, _: spread(a.take([-1], axis), a))
def gather(a, b, c, axis):
    return mi.all_gather(a, axis, to="invarying")[-1]


@step(lambda a, b, c, axis, _: np.roll(a, 1, axis))
def rotate(a, b, c, axis):
    size = mi.psum(1, axis)
    return mi.ppermute(a, axis, [(i, (i + 1) % size) for i in range(size)])


@step(lambda a, b, c, axis, _: a * position(a, axis))
def weigh(a, b, c, axis):
    return a * mi.axis_index(axis)


@step(lambda a, b, c, axis, _: summed(a, axis))
def to_unreduced(a, b, c, axis):
    return mi.pcast(a, axis, to="unreduced")


@step(lambda a, *_: a)
def to_reduced(a, b, c, axis):
    return mi.pcast(a, axis, to="reduced")


@step(lambda a, *_: a)
def to_varying(a, b, c, axis):
    return mi.pcast(a, axis, to="varying")


@step(lambda a, b, c, *_: np.where(is_positive(c), a, b))
def branch(a, b, c, axis):
    return mi.cond(c.sum() > 0, lambda: a, lambda: b)


@step(
    lambda a, b, c, axis, is_unreduced: np.where(is_positive(c), summed(a, axis, is_unreduced), b)
)
def branch_to_psum(a, b, c, axis):
    return mi.cond(c.sum() > 0, lambda: mi.psum(a, axis), lambda: b)


@step(lambda a, b, c, *_: 2 * a + b)
def loop(a, b, c, axis):
    return mi.fori_loop(0, 3, lambda _, s: (s[1], s[1] + s[0]), (np.zeros_like(a), a))[0] + b


@step(lambda a, b, c, axis, _: a + b * position(a, axis))
def uneven_loop(a, b, c, axis):
    return mi.fori_loop(0, mi.axis_index(axis), lambda _, total: total + b, a)


class RandomRegion:
    def __init__(self, rng):
        self.mesh = Mesh(rng.choice([(2, 3), (3, 2), (2, 2), (1, 3)]), AXES)
        data, (x, y) = np.random.default_rng(rng.randrange(1000)), self.mesh.shape
        blocks = [data.integers(-3, 4, (*n, 2, 2)) for n in [(x, y), (x, 1), (1, y), (1, 1)]]
        self.args = [block.reshape(-1, 2) for block in blocks]
        self.models = [spread(block, blocks[0]) for block in blocks]
        self.steps = []
        for _ in range(16):
            name = rng.choice([*STEPS, "to_unreduced", "to_unreduced", "add"])
            count = len(self.models)
            operands = [rng.choice([*range(count), count - 1, count - 1]) for _ in range(3)]
            self.propose(name, operands, rng.randrange(2))

    def values(self, *blocks):
        values = list(blocks)
        for name, operands, axis in self.steps:
            values.append(STEPS[name][0](*[values[i] for i in operands], AXES[axis]))
        self.types = [mi.typeof(value).manual_type for value in values]
        return values

    def trace(self, body, out_specs):
        region = mi.shard_map(body, in_specs=IN_SPECS, out_specs=out_specs)
        return mi.jit(region, mesh=self.mesh, out_specs=out_specs).trace(*self.args)

    def propose(self, name, operands, axis):
        self.steps.append((name, operands, axis))
        try:
            self.trace(lambda *blocks: self.values(*blocks)[:0], None)
        except mi.Error:
            self.steps.pop()
            return
        is_unreduced = AXES[axis] in self.types[operands[0]].unreduced
        self.models.append(STEPS[name][1](*[self.models[i] for i in operands], axis, is_unreduced))

    def program(self):
        """Returns each value under the spec that its type allows, so nothing is communicated."""
        self.trace(lambda *blocks: self.values(*blocks)[:0], None)
        specs = [
            P([a for a in AXES if a in t.varying], unreduced=t.unreduced, reduced=t.reduced)
            for t in self.types
        ]
        return self.trace(self.values, specs)


@settings(max_examples=int(os.environ.get("MESHIR_EXAMPLES", 60)))
@given(st.randoms(use_true_random=True))
def test_accepted_programs_are_sound(rng):
    region = RandomRegion(rng)
    note(f"{region.mesh} {region.steps}")
    program = region.program()
    folded = program.run_passes("canonicalize,cse,inline")
    folded.verify()
    results = rng.choice([program, folded]).compile()(*region.args)

    for result, type, model in zip(results, region.types, region.models, strict=True):
        held = np.reshape(result.shards, model.shape)
        for number, axis in enumerate(AXES):
            if axis in type.unreduced:
                held = summed(held, number)
            elif axis not in type.varying:
                np.testing.assert_array_equal(held, spread(held.take([0], number), held))
        np.testing.assert_array_equal(held, model)
