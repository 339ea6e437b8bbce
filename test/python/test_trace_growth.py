"""The work of tracing grows no faster than the program's text."""

import gc
import tracemalloc

import jax
import numpy as np
import pytest

import meshir as mi
from meshir import Mesh, P
from meshir.mlir import ir

MESH = Mesh(3, "x")
X = np.arange(5, dtype=np.float32)


def count_ops(program):
    return sum(1 for _ in program.walk())


LOOPS = {
    "fori": lambda step: mi.fori_loop(0, 1, lambda _, c: step(c), 0.0),
    "while": lambda step: mi.while_loop(
        lambda s: s[0] < 1, lambda s: (s[0] + 1, step(s[1])), (0, 0)
    )[1],
    "scan": lambda step: mi.scan(lambda c, _: (step(c),) * 2, 0.0, length=1)[1][0],
}


@pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)
def test_nested_loops_over_python_scalars(loop):
    traces = []

    def nest(depth, x):
        if depth == 0:
            traces.append(x)
            return x
        return loop(lambda c: c + nest(depth - 1, x + c) + 1)

    f = mi.jit(lambda x: nest(12, x.sum()), mesh=MESH, in_specs=P("x"))
    result = f(X)
    assert len(traces) == 13
    assert (result.dtype, float(result)) == (np.float32, 22)


@pytest.mark.parametrize(
    "inner",
    [
        lambda x: mi.scan(lambda c, _: (c + x, c), 0.0, length=2)[1].sum(),
        lambda x: np.tanh(mi.fori_loop(0, 2, lambda _, s: (s[0] + x, s[0]), (0.0, 0.0))[1]),
    ],
)
def test_a_type_that_an_inner_loop_finds_late_reaches_the_outer(inner):
    f = mi.jit(lambda x: mi.fori_loop(0, 2, lambda _, c: c + inner(x), 0.0), mesh=MESH)
    assert f(np.float32(2)).dtype == np.float32
    assert mi.check(f, np.float32(2)) < 1e-6


def doubled(function, depth, wrap):
    for _ in range(depth):
        function = wrap((lambda g: lambda x: g(g(x)))(function))
    return function


def jit(function):
    return mi.jit(function, mesh=MESH, in_specs=P("x"))


@pytest.mark.parametrize(
    "make",
    [
        lambda depth: doubled(jit(lambda x: x + 1), depth, jit),
        lambda depth: jit(mi.from_jax(doubled(jax.jit(lambda x: x + 1), depth, jax.jit))),
        lambda depth: jit(lambda one: doubled(lambda x: x + one**0, depth, jit)(one)),
    ],
    ids=["numpy", "jax", "closure"],
)
def test_functions_that_each_call_the_next_twice(make):
    sizes = [count_ops(make(depth).trace(X)) for depth in (10, 12, 14)]
    assert sizes[2] - sizes[1] <= sizes[1] - sizes[0] < 100
    result = make(9)(X)
    np.testing.assert_array_equal(result, X + 2**9, strict=True)
    assert result.spec == P("x")


def test_a_call_that_is_not_inlined_keeps_python_values():
    @mi.jit(mesh=MESH, static_argnames="depth")
    def step(state, depth):
        x, scalar, label, table = state
        if depth == 0:
            return x + scalar + table, scalar + 1, label, table
        return step(step(state, depth - 1), depth - 1)

    def main(x, scalar):
        x, scalar, label, table = step((x, scalar, "text", np.uint8([1] * 5)), 7)
        assert (label, type(table)) == ("text", np.ndarray)
        return x + scalar

    f = mi.jit(main, mesh=MESH, in_specs=(P("x"), None))
    assert "call @step" in str(f.trace(np.uint8(X), 1))
    assert f(np.uint8(X), 1).dtype == np.uint8
    assert mi.check(f, np.uint8(X), 1) == 0


def test_a_closure_may_change_between_calls():
    def main(x):
        deep = doubled(lambda y: y + step, 6, jit)
        step = x
        y = deep(x)
        step = 2 * x
        return mi.fori_loop(0, 2, lambda _, c: c + deep(y).sum(), 0.0)

    assert mi.check(jit(main), X) == 0


@pytest.mark.parametrize("step", [lambda x, k: x * k, lambda x, k: np.roll(x, 1)])
def test_a_chain_of_ops(step):
    def chain(length):
        def function(x):
            for k in range(length):
                x = step(x, k)
            return x

        return count_ops(jit(function).trace(X))

    assert chain(60) - chain(40) == chain(40) - chain(20)


@pytest.mark.parametrize(
    "use", [np.add, lambda x, c: x + mi.asarray(c, "f2"), lambda x, c: np.where(x > 1, x, c)]
)
def test_a_broadcast_constant_costs_only_its_data(use):
    def function(size):
        constant = np.broadcast_to(np.arange(size, dtype=np.int16), (size, size))
        return mi.jit(lambda x: use(x, constant).sum(0), mesh=MESH)

    tracemalloc.start()
    program = function(2000).trace(np.float32(1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000**2 / 4
    assert len(str(program)) < 50 * 2000
    assert mi.check(function(7), np.float32(1)) == 0


def test_a_compiled_function_does_not_keep_its_module():
    def modules():
        gc.collect()
        return sum(
            isinstance(item, ir.Module)
            for holder in gc.get_objects()
            if isinstance(holder, tuple)
            for item in holder
        )

    before, f = modules(), jit(np.exp)
    f(X)
    assert modules() == before
