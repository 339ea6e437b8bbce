"""Manual regions: their types, their errors, and how they meet the partitioner."""

import re

import numpy as np
import pytest

import meshir as mi
from meshir import ManualAxisType, Mesh, P

MESH = Mesh((2, 3), ("x", "y"))
DATA = np.arange(72.0).reshape(6, 12) - 20


def mapped(body, in_specs, out_specs, mesh=MESH, axis_names=None):
    region = mi.shard_map(body, in_specs=in_specs, out_specs=out_specs, axis_names=axis_names)
    return mi.jit(region, mesh=mesh)


def addend(a):
    return mi.pcast(a, "x", to="unreduced")


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda v, i: v + i, {"varying": "x"}),
        (lambda v, i: i * 2, {}),
        (lambda v, i: mi.psum(v, "x"), {}),
        (lambda v, i: mi.axis_index("y") + v, {"varying": ("x", "y")}),
        (lambda v, i: mi.all_gather(v, "x"), {"varying": "x"}),
        (lambda v, i: mi.all_gather(v, "x", to="invarying"), {}),
        (lambda v, i: mi.all_gather(v, "x", to="reduced"), {"reduced": "x"}),
        (lambda v, i: -addend(v) * i / 2 + np.zeros_like(i), {"unreduced": "x"}),
        (lambda v, i: (addend(v) @ i.T).sum(), {"unreduced": "x"}),
        (lambda v, i: mi.psum_scatter(addend(v[:2]), "x"), {"varying": "x"}),
        (lambda v, i: mi.cond(v.sum() > 0, lambda: i, lambda: -i), {"varying": "x"}),
        (lambda v, i: mi.cond(i.sum() > 0, lambda: i, lambda: v), {"varying": "x"}),
        (lambda v, i: mi.fori_loop(0, mi.axis_index("y"), lambda _, c: -c, i), {"varying": "y"}),
        (lambda v, i: mi.while_loop(lambda c: c < v.max(), lambda c: c + 1, 0), {"varying": "x"}),
    ],
)
def test_typeof(function, expected):
    seen = []

    def body(varying, invariant):
        seen.append(mi.typeof(function(varying, invariant)))

    mapped(body, (P("x"), P()), P()).trace(DATA, DATA[:3])
    assert seen[0].manual_type == ManualAxisType(**expected)
    assert seen[0].vma == seen[0].manual_type.varying


def test_a_carry_that_starts_constant_is_widened():
    seen = []

    def body(t):
        def step(_, carry):
            seen.append(mi.typeof(carry).vma)
            return carry + t

        return mi.fori_loop(0, 3, step, np.zeros(1, int))

    result = mapped(body, P("x"), P("x"), Mesh(2, "x"))(np.array([1, 2]))
    assert np.asarray(result).tolist() == [3, 6]
    assert seen[-1] == {"x"}


def test_an_axis_moves_between_the_spec_and_the_manual_type():
    seen = []

    def body(a):
        seen.append(mi.typeof(a))
        return a * 2

    def outer(a):
        result = mi.shard_map(body, in_specs=pending, out_specs=pending, axis_names={"x"})(a)
        seen.append(mi.typeof(result))
        return result

    pending = P(unreduced="x")
    result = mi.jit(outer, mesh=MESH, in_specs=P("y", unreduced="x"))(DATA)
    np.testing.assert_array_equal(result, 2 * DATA)
    assert (seen[0].spec, seen[0].manual_type) == (P("y"), ManualAxisType(unreduced="x"))
    assert (seen[1].spec.unreduced, seen[1].manual_type) == ({"x"}, ManualAxisType())


def refusal(body, out_specs):
    with pytest.raises(mi.Error) as caught:
        mapped(body, P("x"), out_specs).trace(DATA)
    return str(caught.value)


def test_a_varying_result_cannot_be_declared_replicated():
    def body(a):
        index = mi.axis_index("y")
        return mi.psum(a, "x") + index

    message = refusal(body, P())
    assert "replicated along axis 'y'" in message
    assert "psum" in message
    assert re.search(rf"test_manual.py:{body.__code__.co_firstlineno + 1}: note", message)


def test_a_branch_on_a_varying_condition_is_not_replicated():
    assert "varying" in refusal(lambda a: mi.cond(a.sum() > 0, lambda: 1.0, lambda: 2.0), P())


@pytest.mark.parametrize(
    "function",
    [
        np.exp,
        np.max,
        lambda u: u * u,
        lambda u: u + 1,
        lambda u: 1 / u,
        lambda u: u * mi.axis_index("x"),
        lambda u: np.pad(u, 1, constant_values=7),
        lambda u: np.concatenate([u, np.ones_like(u)]),
        lambda u: u.astype(np.int32),
    ],
)
def test_an_unreduced_value_meets_only_linear_ops(function):
    message = refusal(lambda a: mi.psum(function(addend(a)), "x"), P())
    assert "unreduced along axis 'x'" in message
    assert "psum" in message
    assert f"test_manual.py:{addend.__code__.co_firstlineno + 1}: note" in message


@pytest.mark.parametrize(
    "body",
    [
        lambda a: mi.cond(a.sum() > 0, lambda: mi.psum(a, "x"), lambda: a),
        lambda a: mi.while_loop(lambda c: c.sum() < 0, lambda c: c + mi.pmax(c, "x"), a),
        lambda a: mi.fori_loop(0, mi.axis_index("x"), lambda _, c: mi.psum(c, "x"), a),
    ],
)
def test_a_collective_under_a_varying_condition_is_refused(body):
    assert "deadlock" in refusal(body, P("x"))


def test_a_collective_may_run_under_a_condition_that_varies_along_another_axis():
    def body(a):
        return mi.cond(mi.axis_index("y") > 0, lambda: mi.psum(a, "x"), lambda: -a)

    assert mi.check(mapped(body, P("x", "y"), P("x", "y")), DATA) == 0


@pytest.mark.parametrize("spec", [P("x", "y"), P(("x", "y")), P(None, ("y", "x")), P()])
def test_free_axes_are_partitioned_through_the_body(spec):
    weights = DATA.T[:, :5].copy()

    def body(a):
        return np.tanh(mi.psum(a, "x") / 50) @ weights + a.sum(1, keepdims=True)

    region = mi.shard_map(body, in_specs=P("x"), out_specs=P("x"), axis_names={"x"})
    assert mi.check(mi.jit(region, mesh=MESH, in_specs=spec), DATA) < 1e-12


def test_a_free_axis_stays_split():
    region = mi.shard_map(lambda a: mi.psum(a, "x"), in_specs=P("x"), out_specs=P(), axis_names="x")
    report = mi.jit(region, mesh=MESH, in_specs=P("x", "y")).trace(DATA).report()
    assert [(c.op, c.axes, c.bytes) for c in report.collectives] == [("all_reduce", ("x",), 96)]


def test_regions_nest_and_capture():
    def outer(a, scale):
        def middle(block):
            def inner(tile):
                assert mi.typeof(tile).vma == {"x", "y"}
                return mi.psum(tile * scale + block.sum(), "x") + mi.axis_index("y")

            columns = P(None, "y")
            return mi.shard_map(inner, in_specs=columns, out_specs=columns, axis_names="y")(block)

        return mi.shard_map(middle, in_specs=P("x"), out_specs=P(), axis_names="x")(a)

    result = mi.jit(outer, mesh=MESH)(DATA, np.float64(3))
    expected = 3 * (DATA[:3] + DATA[3:]) + DATA.sum() + np.arange(12) // 4
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mapped(abs, P(None, "z"), P())(DATA), "no axis 'z'"),
        (lambda: mapped(abs, P("y"), P("y"))(DATA[:4]), "not divisible"),
        (lambda: mapped(abs, P("y"), P("y"), axis_names="x")(DATA), "may name only those"),
        (lambda: mi.jit(lambda a: mi.psum(a, "x"), mesh=MESH)(DATA), "not manual here"),
        (lambda: mi.psum(DATA, "x"), "made by jit"),
        (lambda: mapped(lambda a: mi.pcast(a, "x", to="varying"), P("x"), P("x"))(DATA), "pcast"),
        (lambda: mapped(lambda a: mi.constrain(a, P("x")), P("x"), P("x"))(DATA), "manual"),
    ],
)
def test_misuse_is_an_error(call, message):
    with pytest.raises(mi.Error, match=message):
        call()


def test_typeof_says_the_same_in_the_reference():
    def total(a):
        return mi.psum(a, "x") if mi.typeof(a).vma else a

    assert (
        mi.check(mapped(lambda v, i: total(v) + total(i), (P("x"), P()), P()), DATA, DATA[:3]) == 0
    )
