"""The tensor ops agree with NumPy, as they are compiled and as they expand into upstream's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import meshir as mi
import tensor_op_cases as cases


def run(case, passes=None):
    program = mi.Program.parse(case.function())
    if passes:
        program = program.run_passes(passes)
    results = program.compile().per_device(*(x[None] for x in case.inputs))
    case.check([x[0] for x in (results if isinstance(results, tuple) else [results])])


@pytest.mark.parametrize("name", cases.CASES)
@settings(max_examples=40)
@given(data=st.data())
def test_an_op_agrees_with_numpy(name, data):
    run(data.draw(cases.CASES[name]()))


@pytest.mark.parametrize("name", cases.CASES)
@settings(max_examples=20)
@given(data=st.data())
def test_an_expanded_op_agrees_with_numpy(name, data):
    run(data.draw(cases.CASES[name]()), "mesh-expand-tensor-ops")


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
@pytest.mark.parametrize("k", [1, 2, 40, 400, 700])
def test_long_lines_are_ordered(dtype, k):
    x = (normal(3, 700).round(1) * 1e6).astype(dtype)
    x[0].sort()
    if dtype().dtype.kind == "f":
        x[1, ::7], x[1, ::11] = np.nan, -np.nan
    top = list(cases.top_k(x, 1, k))
    types = f"({cases.type_of(x)}) -> ({cases.types_of(top)})"
    run(cases.Case(f"mesh.top_k %a0 dim = 1 : {types}", [x], top))
    inputs = [x[:, :k], np.indices((3, k))[1]]
    op = f"mesh.sort %a0, %a1 dim = 1 num_keys = 1 : {cases.types_of(inputs)}"
    run(cases.Case(op, inputs, cases.sort(inputs, 1, 1)))


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
@pytest.mark.parametrize("reduction", [None, "sum"])
def test_windows_that_stick_out_are_clipped(dtype, reduction):
    table, new = np.arange(90).astype(dtype), (normal(7, 37) * 9).astype(int).astype(dtype)
    starts = np.array([-36, -37, 89, 90, 20, 30, -5])
    dims, text = ([0], [0], [1]), "indexed_dims = [0] index_dims = [0] follows = [1]"
    rows = cases.lookup(table, new.shape, [starts], *dims, 5)
    fill = "5 : i8" if dtype is np.int8 else "5.0 : f32"
    types = f"({cases.types_of([table, starts])}) -> {cases.type_of(rows)}"
    run(cases.Case(f"mesh.lookup %a0[%a1] {text} fill({fill}) : {types}", [table, starts], [rows]))

    inputs = [table, new, starts]
    text += f" reduction = <{reduction}>" if reduction else ""
    types = f"({cases.types_of(inputs)}) -> {cases.type_of(table)}"
    expected = cases.update(table, new, [starts], *dims, reduction)
    run(cases.Case(f"mesh.update %a0[%a2] with %a1 {text} : {types}", inputs, [expected]))


@pytest.mark.parametrize("layout", [[0, 1, 2, 3], [0, 3, 1, 2]])
@pytest.mark.parametrize(
    ("slide", "groups"),
    [
        (cases.Slide(3, 1, 1, 1), 1),
        (cases.Slide(3, 2, 1, 1), 36),
        (cases.Slide(4, 1, 2, 2, 2), 2),
        (cases.Slide(2, 2**40, 2**40, 2**40), 1),
        (cases.Slide(2, 1, -800, -800, 50), 6),
    ],
)
def test_a_convolution_spans_several_tiles(layout, slide, groups):
    image = normal(2, 36, 34, 35).round().astype(np.float32)
    kernel = normal(72, 36 // groups, slide.size, slide.size).round().astype(np.float32)
    run(cases.convolution_case(image, kernel, [slide] * 2, [layout] * 3, groups))
