"""Arguments, results, caching and control flow of jitted functions."""

import subprocess
import sys

import numpy as np
import pytest

import meshir as mi
from meshir import Mesh, P

MESH = Mesh((2, 3), ("x", "y"))
X = np.arange(35, dtype=np.float32).reshape(5, 7)


def test_a_spec_covers_every_leaf_below_it():
    @mi.jit(mesh=MESH, in_specs=({"w": P("x"), "b": None}, P()), out_specs=[P(None, "y"), P()])
    def layer(weights, x):
        return [{"sum": sum(weights["w"]) + weights["b"]}, (x * 2, None)]

    first, (second, nothing) = layer({"b": X[0], "w": [X, X]}, 4)
    np.testing.assert_array_equal(first["sum"], 2 * X + X[0])
    assert (first["sum"].spec, int(second), nothing) == (P(None, "y"), 8, None)


def test_a_function_is_traced_once_for_each_signature():
    traces = []

    @mi.jit(mesh=MESH, static_argnames="power")
    def scale(x, factor, power=1):
        traces.append((x.shape, power))
        return x**power * factor

    for args in [(X, 2.0), (X + 1, 3.0), (X[:2], 3.0), (X, 2.0, 2), (X, 5.0, 2)]:
        result = scale(*args)
    assert traces == [((5, 7), 1), ((2, 7), 1), ((5, 7), 2)]
    np.testing.assert_array_equal(result, X**2 * 5, strict=True)


def test_a_sharded_argument_keeps_its_spec_unless_one_is_given():
    x = mi.device_put(X, MESH, P("y", "x"))
    assert mi.jit(np.exp, mesh=MESH)(x).spec == P("y", "x")
    moved = mi.jit(np.negative, mesh=MESH, in_specs=P(None, "y"))(x)
    assert moved.spec == P(None, "y")
    np.testing.assert_array_equal(moved, -X)


def test_closed_over_arrays_are_copied_when_traced():
    table = X.copy()
    add = mi.jit(lambda x: x + table, mesh=MESH, in_specs=P("x"))
    add(X)
    table[:] = 0
    np.testing.assert_array_equal(add(X), 2 * X)


def test_an_augmented_assignment_rebinds():
    @mi.jit(mesh=MESH, in_specs=P("x"))
    def accumulate(x):
        total, original = np.zeros(x.shape, np.float32), x
        total += x
        x *= 3
        return total + x - original

    np.testing.assert_array_equal(accumulate(X), 3 * X)


def test_a_python_integer_must_fit_its_partner():
    add = mi.jit(lambda x, n: x + n, mesh=MESH)
    assert np.asarray(add(np.int8([1]), 100)).dtype == np.int8
    with pytest.raises(mi.Error, match="300"):
        add(np.int8([1]), 300)


def test_a_nested_jit_adds_constraints():
    inner = mi.jit(np.exp, mesh=MESH, out_specs=P(None, "y"))
    assert mi.jit(lambda x: -inner(x), mesh=MESH)(X).spec == P(None, "y")


def test_control_flow_is_not_unrolled_and_is_its_own_reference():
    @mi.jit(mesh=MESH, in_specs=(P("x", "y"), P()))
    def program(x, n):
        y = mi.fori_loop(1, n, lambda i, y: mi.cond(i % 2, np.negative, np.flip, y) + i, x)
        count, z = mi.while_loop(lambda s: s[1].sum() > 1, lambda s: (s[0] + 1, s[1] / 2), (0, x))
        total, rows = mi.scan(lambda c, row: (c + row.sum(), row * c), 0, x, reverse=True)
        return y, count, z, total, rows

    assert mi.check(program, X, 6) < 1e-6
    assert mi.check(program, X, 0) < 1e-6
    names = [op.name for op in program.trace(X, 1000).walk()]
    assert [names.count(f"scf.{name}") for name in ("for", "while", "if")] == [2, 1, 1]


def test_a_carry_keeps_its_type():
    grow = mi.jit(lambda x: mi.fori_loop(0, 2, lambda _, c: c[1:], x), mesh=MESH)
    with pytest.raises(mi.Error, match=r"float32\[5,7\] but comes back as float32\[4,7\]"):
        grow(X)


def test_a_traced_value_cannot_escape():
    leaked = []
    mi.jit(lambda x: leaked.append(x) or x, mesh=MESH).trace(X)
    with pytest.raises(mi.Error, match="after its function was traced"):
        leaked[0] + 1


def test_check_raises_above_the_tolerance():
    offsets = iter([0, 1])
    impure = mi.jit(lambda x: x + next(offsets), mesh=MESH)
    with pytest.raises(mi.Error, match="differs from the reference by 0.0286"):
        mi.check(impure, X)


@pytest.mark.parametrize(
    ("in_specs", "args", "message"),
    [
        ((P(), P()), (X,), "in_specs has 2 entries"),
        (P("x", "y", "z"), (X,), "has rank 2"),
        (P("x", 0), (X,), "axis 'x' twice"),
        (None, ("text",), "static_argnames"),
        (None, (X, X), "too many"),
    ],
)
def test_bad_calls(in_specs, args, message):
    with pytest.raises(mi.Error, match=rf"test_jit.py:\d+: .*{message}"):
        mi.jit(lambda x: x, mesh=MESH, in_specs=in_specs)(*args)


def test_specs_ignore_trailing_whole_dimensions():
    assert P("x", None) == P(("x",)) != P(None, "x")
    assert len({P(), P(None), P(unreduced="x")}) == 2


@pytest.mark.parametrize("modules", ["meshir, jax.numpy", "jax.numpy, meshir"])
def test_meshir_and_jax_work_in_one_process(modules):
    script = f"""
import {modules}
assert int(meshir.jit(abs, mesh=meshir.Mesh((2,)))(-3)) == int(jax.jit(abs)(-3)) == 3
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, k: x * 10**-k, "negative power"),
        (lambda x, k: x * (k + 300), "out of bounds for uint8"),
        (lambda x, k: np.full_like(x, -k), "out of bounds for uint8"),
        (lambda x, k: np.clip(x, 0, -k), "out of bounds for uint8"),
        (lambda x, k: setattr(x, "shape", (1, 3)), "use reshape"),
        (lambda x, k: round(k), "Python number"),
        (lambda x, k: f"{k:3}", "Python number"),
    ],
)
def test_what_python_would_not_give_is_an_error(function, message):
    with pytest.raises(mi.Error, match=message):
        mi.jit(function, mesh=mi.Mesh(2), in_specs=(mi.P(0), None))(np.uint8([1, 2, 3]), 3)


def test_python_integers_keep_their_values():
    def function(x, k):
        return np.clip(x, -k, 100 * k), x * (k + 1), x**k, np.reciprocal(x)

    f = mi.jit(function, mesh=mi.Mesh(2), in_specs=(mi.P(0), None))
    assert mi.check(f, np.uint8([1, 3, 200]), 3) == 0
    with pytest.raises(mi.Error, match=r"x is only a type; call \.trace"):
        f(mi.ShapedArray((3,), np.uint8), 3)
