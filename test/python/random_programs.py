"""Random NumPy programs, with meshes and shardings for them.

Values start as small integers, so that most results are exact in any order of summation. Steps
that jump, such as comparisons, take only exact values. A `SpecialProgram` has zeros of both signs
and infinities instead.
"""

import math
import operator
from dataclasses import dataclass

import numpy as np

import meshir as mi
from meshir import Mesh, P

MESH_SHAPES = [
    (2,),
    (3,),
    (4,),
    (2, 2),
    (2, 3),
    (3, 2),
    (1, 3),
    (3, 1),
    (4, 2),
    (2, 2, 2),
    (2, 1, 3),
]
SIZES = [1, 2, 3, 4, 4, 5, 6, 6, 7, 8, 9, 12]
# Past a vector, past the columns of a matmul's tile, and past a block of its depth.
LARGE_SIZES = [17, 33, 67, 131, 530]
MAX_ELEMENTS = 40_000
MAX_MAGNITUDE = 1e5


def random_mesh(rng, shapes=MESH_SHAPES):
    shape = rng.choice(shapes)
    return Mesh(shape, tuple("xyz"[: len(shape)]))


def deal_axes(rng, axes, places):
    """Gives each axis to one of `places` lists, or to none."""
    lists = [[] for _ in range(places + 1)]
    for axis in rng.sample(list(axes), len(axes)):
        rng.choice(lists).append(axis)
    return lists[:places]


def random_spec(rng, mesh, array, pend_chance=0.15):
    may_pend = array.dtype != bool and rng.random() < pend_chance
    lists = deal_axes(rng, mesh.axis_names, array.ndim + may_pend)
    dims = [tuple(axes) or None for axes in lists[: array.ndim]]
    return P(*dims, unreduced=tuple(lists[-1]) if may_pend else ())


@dataclass
class Value:
    index: int
    array: np.ndarray
    is_exact: bool


class RandomProgram:
    """A function of `args` that is built step by step, while NumPy runs it."""

    dtypes = (np.float64, np.float64, np.int32, np.int64)
    pend_chance = 0.15

    def __init__(self, rng, mesh_shapes=MESH_SHAPES):
        self.rng = rng
        self.mesh = random_mesh(rng, mesh_shapes)
        self.dtype = rng.choice(self.dtypes)
        self.large_sizes = rng.sample(LARGE_SIZES, rng.choice([0, 0, 1, 2]))
        self.data = np.random.default_rng(rng.randrange(1000))
        self.values, self.steps, self.inputs, self.notes = [], [], [], []

        self.argument([self.size() for _ in range(rng.randint(1, 3))])
        for _ in range(rng.randint(1, 7)):
            step = self.choose_step()
            recent = self.values[-3:] if rng.random() < 0.8 else self.values
            self.step_name = step.__name__
            step(self, rng.choice([v for v in recent if v.array.dtype != bool] or self.values[:1]))
        used = {index for _, operands, _ in self.steps for index in operands}
        leaves = [value for value in self.values if value.index not in used]
        self.outputs = [*leaves[-3:], *rng.sample(self.values, rng.randint(0, 1))]

        self.args = [value.array for value in self.inputs]
        self.expected = [value.array for value in self.outputs]
        self.in_specs = tuple(self.maybe_spec(array, 0.9) for array in self.args)
        self.out_specs = tuple(self.maybe_spec(array, 0.7) for array in self.expected)

    def __call__(self, *args):
        known = {value.index: arg for value, arg in zip(self.inputs, args, strict=True)}
        for function, operands, index in self.steps:
            known[index] = function(*(known[operand] for operand in operands))
        return tuple(known[value.index] for value in self.outputs)

    def __repr__(self):
        outputs = [value.index for value in self.outputs]
        header = f"{self.mesh} {self.in_specs} -> {outputs} {self.out_specs}"
        return "\n".join([header, *self.notes])

    def jit(self, **options):
        return mi.jit(
            self.__call__,
            mesh=self.mesh,
            in_specs=self.in_specs,
            out_specs=self.out_specs,
            **options,
        )

    def assert_matches(self, results):
        results = results if isinstance(results, tuple) else (results,)
        for result, value in zip(results, self.outputs, strict=True):
            tolerance = 0 if value.is_exact else 1e-7
            np.testing.assert_allclose(
                np.asarray(result), value.array, rtol=tolerance, atol=tolerance, strict=True
            )

    def size(self):
        is_large = self.large_sizes and self.rng.random() < 0.5
        return self.large_sizes.pop() if is_large else self.rng.choice(SIZES)

    def choose_step(self):
        return self.rng.choice(STEPS)

    def admits(self, array):
        return np.all(abs(array) < MAX_MAGNITUDE)

    def spec(self, array):
        return random_spec(self.rng, self.mesh, array, self.pend_chance)

    def axis(self, value):
        return self.rng.randrange(value.array.ndim)

    def maybe_spec(self, array, chance):
        return self.spec(array) if self.rng.random() < chance else None

    def add(self, array, is_exact, note):
        value = Value(len(self.values), array, is_exact)
        self.values.append(value)
        self.notes.append(f"v{value.index}: {array.dtype}{list(array.shape)} = {note}")
        return value

    def argument(self, shape, low=-3, high=3, dtype=None):
        array = self.data.integers(low, high, shape, endpoint=True).astype(dtype or self.dtype)
        self.inputs.append(self.add(np.asarray(array), True, "argument"))
        return self.inputs[-1]

    def like(self, shape):
        """An earlier value of this shape, or a new argument."""
        fits = [v for v in self.values if v.array.shape == tuple(shape) and v.array.dtype != bool]
        return self.rng.choice(fits) if fits and self.rng.random() < 0.6 else self.argument(shape)

    def apply(self, function, *operands, rounds=False, jumps=False):
        is_exact = all(operand.is_exact for operand in operands)
        if jumps and not is_exact:
            return
        with np.errstate(all="ignore"):
            array = np.asarray(function(*(operand.array for operand in operands)))
        if array.size > MAX_ELEMENTS or array.ndim > 4 or not self.admits(array):
            return
        indices = [operand.index for operand in operands]
        captured = [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]
        value = self.add(array, is_exact and not rounds, f"{self.step_name}{indices} {captured}")
        self.steps.append((function, indices, value.index))


class SpecialProgram(RandomProgram):
    """It has no sum that could be split, so every mesh must give the same bits."""

    dtypes = (np.float32, np.float64)
    pend_chance = 0

    def choose_step(self):
        return self.rng.choice([step for step in STEPS if not step.sums])

    def admits(self, array):
        return True

    def argument(self, shape, low=-3, high=3, dtype=None):
        value = super().argument(shape, low, high, dtype)
        if dtype is None:
            specials = self.data.choice([0.0, -0.0, -0.0, np.inf, -np.inf], shape)
            chance = self.rng.choice([0.1, 0.5, 1])
            np.copyto(value.array, specials, where=self.data.random(shape) < chance)
        return value

    def unsplit(self):
        return mi.jit(self.__call__, mesh=Mesh([1] * self.mesh.rank, self.mesh.axis_names))


STEPS = []


def step(weight=1, min_rank=0, sums=False):
    def register(function):
        def guarded(program, x):
            if x.array.ndim >= min_rank:
                function(program, x)

        guarded.__name__, guarded.sums = function.__name__, sums
        STEPS.extend([guarded] * weight)

    return register


@step(2)
def unary(p, x):
    kind = p.rng.randrange(5)
    functions = [np.negative, abs, lambda a: a * 2, lambda a: a + 100, lambda a: np.maximum(a, 1)]
    p.apply(lambda a: functions[kind](a), x)


@step()
def smooth(p, x):
    p.apply(lambda a: np.tanh(a / 8), x, rounds=True)


@step(4)
def binary(p, x):
    shape = [size if p.rng.random() < 0.85 else 1 for size in x.array.shape]
    y = p.like(shape[p.rng.choice([0, 0, 1]) :])
    ufunc = p.rng.choice([np.add, np.add, np.subtract, np.multiply, np.minimum])
    p.apply(lambda a, b: ufunc(a, b), *p.rng.sample([x, y], 2))


@step(2)
def divide(p, x):
    y = p.like(x.array.shape)
    if y.is_exact:
        p.apply(lambda a, b: a / b, x, y, rounds=True)


@step()
def divide_integers(p, x):
    divisor = p.argument(x.array.shape, 1, 4, np.int32)
    ufunc = p.rng.choice([np.floor_divide, np.remainder])
    p.apply(lambda a, b: ufunc(a.astype(np.int32), b), x, divisor, jumps=True)


@step()
def select(p, x):
    p.apply(lambda a, b: np.where(a > b, a, -b), x, p.like(x.array.shape), jumps=True)


@step(4, min_rank=1, sums=True)
def contract(p, x):
    lhs = "abcd"[: x.array.ndim]
    sizes = dict(zip(lhs, x.array.shape, strict=True)) | {"n": p.size()}
    shared = p.rng.sample(lhs, p.rng.randint(1, min(len(lhs), 2)))
    summed = shared[: p.rng.randint(1, len(shared))]
    rhs = shared + ["n"] * (p.rng.random() < 0.85)
    out = [letter for letter in dict.fromkeys([*lhs, *rhs]) if letter not in summed]
    rhs, out = ("".join(p.rng.sample(letters, len(letters))) for letters in (rhs, out))
    formula = f"{lhs},{rhs}->{out}"
    p.apply(lambda a, b: np.einsum(formula, a, b), x, p.like([sizes[letter] for letter in rhs]))


@step(min_rank=1, sums=True)
def distance(p, x):
    """Shaped like a contraction, but zeros in both operands do not add zero."""
    y, name = p.like([x.array.shape[-1], p.size()]), p.rng.choice(["sum", "max", "min"])
    if x.array.size * y.array.shape[1] <= 10 * MAX_ELEMENTS:
        p.apply(lambda a, b: getattr(abs(a[..., None] - b + 1), name)(-2), x, y)


@step(2, min_rank=1)
def extreme(p, x):
    function, axis = p.rng.choice([np.max, np.min]), p.axis(x)
    p.apply(lambda a: function(a, axis), x)


@step(3, min_rank=1, sums=True)
def reduce(p, x):
    axes = tuple(p.rng.sample(range(x.array.ndim), p.rng.randint(1, x.array.ndim)))
    keep = p.rng.random() < 0.4
    name = p.rng.choice(["sum", "sum", "max", "min", "mean", "var", "prod", "any", "all"])
    if name == "prod" and math.prod(x.array.shape[axis] for axis in axes) > 4:
        return
    p.apply(
        lambda a: getattr(np, name)(a, axis=axes, keepdims=keep),
        x,
        rounds=name in ("mean", "var", "prod"),
        jumps=name in ("any", "all"),
    )


@step(min_rank=1)
def along_axis(p, x):
    function, axis = p.rng.choice([np.argmax, np.argmin, np.cumsum, np.flip]), p.axis(x)
    p.apply(lambda a: function(a, axis=axis), x, jumps=function in (np.argmax, np.argmin))


@step(2, min_rank=2)
def transpose(p, x):
    order = p.rng.sample(range(x.array.ndim), x.array.ndim)
    p.apply(lambda a: a.transpose(order), x)


@step(3)
def reshape(p, x):
    shape, left = [], x.array.size
    for _ in range(p.rng.randint(0, 3)):
        shape.append(p.rng.choice([size for size in range(1, 13) if left % size == 0]))
        left //= shape[-1]
    shape.insert(p.rng.randint(0, len(shape)), left)
    p.apply(lambda a: a.reshape(shape), x)


@step()
def broadcast(p, x):
    axis = p.rng.randint(0, x.array.ndim)
    shape = (*x.array.shape[:axis], p.size(), *x.array.shape[axis:])
    p.apply(lambda a: np.broadcast_to(np.expand_dims(a, axis), shape), x)


@step(2, min_rank=1)
def index(p, x):
    def choose(size):
        start = p.rng.randrange(size)
        stop = p.rng.randint(start + 1, size)
        stride = p.rng.choice([1, 1, 2, 3])
        return p.rng.choice(
            [slice(None), slice(start, stop, stride), slice(start, None, -stride), start]
        )

    key = tuple(map(choose, x.array.shape))
    p.apply(lambda a: a[key], x)


@step(min_rank=1)
def concatenate(p, x):
    axis, shape = p.axis(x), list(x.array.shape)
    shape[axis] = p.size()
    p.apply(lambda *parts: np.concatenate(parts, axis), *p.rng.sample([x, x, p.like(shape)], 2))


@step(min_rank=1)
def pad(p, x):
    widths = [(p.rng.randint(0, 3), p.rng.randint(0, 3)) for _ in x.array.shape]
    fill = p.rng.choice([0, 7])
    p.apply(lambda a: np.pad(a, widths, constant_values=fill), x)


@step(min_rank=1)
def roll(p, x):
    shift, axis = p.rng.randint(-4, 4), p.axis(x)
    p.apply(lambda a: np.roll(a, shift, axis), x)


@step(min_rank=2)
def triangle(p, x):
    diagonal = p.rng.randint(-2, 2)
    p.apply(lambda a: np.tril(a, diagonal), x)


@step(2, min_rank=1)
def take(p, x):
    axis = p.axis(x)
    size = x.array.shape[axis]
    ids = p.argument([p.size() for _ in range(p.rng.randint(0, 2))], -size, size - 1, np.int32)
    p.apply(lambda a, i: np.take(a, i, axis=axis), x, ids)


@step(2, min_rank=1)
def dynamic_slices(p, x):
    sizes = [p.rng.choice([size, p.rng.randint(1, size)]) for size in x.array.shape]
    starts = [p.argument((), -size, size, np.int32) for size in x.array.shape]
    if p.rng.random() < 0.5:
        p.apply(lambda a, *at: mi.dynamic_slice(a, at, sizes), x, *starts)
    else:
        p.apply(
            lambda a, b, *at: mi.dynamic_update_slice(a, b.astype(a.dtype), at),
            x,
            p.argument(sizes),
            *starts,
        )


@step(2, min_rank=1)
def assign(p, x):
    starts = [p.rng.randrange(size) for size in x.array.shape]
    key = tuple(p.rng.choice([at, slice(at, None, p.rng.choice([1, 1, 2, -1]))]) for at in starts)

    def write(a, b):
        a = a.copy()
        a[key] += b.astype(a.dtype)
        return a

    p.apply(write, x, p.argument(x.array[key].shape))


def scattering(p, x, ufunc):
    axis = p.axis(x)
    size = x.array.shape[axis]
    ids = p.argument([p.size()], -size, size - 1, np.int32)
    updates = p.argument(np.take(x.array, ids.array, axis).shape)

    def write(a, i, b):
        a, key = a.copy(), (*[slice(None)] * axis, i)
        (ufunc.at if ufunc else operator.setitem)(a, key, b.astype(a.dtype))
        return a

    p.apply(write, x, ids, updates, jumps=True)


@step(min_rank=1)
def scatter(p, x):
    scattering(p, x, p.rng.choice([None, np.maximum]))


@step(min_rank=1, sums=True)
def scatter_add(p, x):
    scattering(p, x, np.add)


@step(min_rank=1)
def order(p, x):
    function, axis = p.rng.choice([np.sort, np.argsort]), p.axis(x)
    p.apply(lambda a: function(a, axis, stable=True), x, jumps=True)


@step(min_rank=1)
def difference(p, x):
    function, axis = p.rng.choice([np.diff, np.gradient]), p.axis(x)
    if x.array.shape[axis] > 1:
        p.apply(lambda a: function(a, axis=axis), x)


@step(2, min_rank=1)
def stencil(p, x):
    axis, width = p.axis(x), p.rng.randint(1, 2)
    mode, size = p.rng.choice(["constant", "edge", "wrap"]), x.array.shape[axis]
    starts = p.rng.sample(range(2 * width + 1), 3)

    def sweep(a):
        wide = np.pad(a, {axis: width}, mode)
        return sum(wide[(*[slice(None)] * axis, slice(at, at + size))] for at in starts)

    p.apply(sweep, x)


@step(min_rank=1)
def search(p, x):
    table, side = p.argument([p.size()]), p.rng.choice(["left", "right"])
    p.apply(lambda a, t: np.searchsorted(np.sort(t), a, side), x, table, jumps=True)


@step(min_rank=1)
def ends(p, x):
    function, axis = p.rng.choice([np.sort, np.argsort]), p.axis(x)
    key = *[slice(None)] * axis, p.rng.choice([slice(2), slice(-1, None), slice(None, -3, -1)])
    p.apply(lambda a: function(a, axis, stable=True)[key], x, jumps=True)


@step(2)
def constrain(p, x):
    spec = p.spec(x.array)
    p.apply(lambda a: mi.constrain(a, spec), x)


@step(min_rank=1, sums=True)
def loop(p, x):
    if x.array.shape[-1] ** 2 > MAX_ELEMENTS:
        return
    trips = p.rng.randint(0, 3)
    weights = p.argument([x.array.shape[-1]] * 2, -1, 1, x.array.dtype)
    p.apply(lambda a, w: mi.fori_loop(0, trips, lambda _, c: c @ w + a, a), x, weights)


@step()
def loop_until(p, x):
    def grow(a):
        return mi.while_loop(lambda c: c.max() < 9, lambda c: c * 2 + 1, abs(a))

    p.apply(grow, x, jumps=True)


@step(min_rank=1)
def scan(p, x):
    def running_total(a):
        total, history = mi.scan(lambda c, row: (c + row, c * 2), np.zeros_like(a[0]), a)
        return history + total

    p.apply(running_total, x)


@step(sums=True)
def branch(p, x):
    def choose(a, b):
        return mi.cond(a.sum() > 0, lambda c: c - b.max().astype(c.dtype), np.flip, a)

    p.apply(choose, x, p.rng.choice(p.values), jumps=True)
