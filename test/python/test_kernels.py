"""The kernels that only large operands reach are right at every edge."""

import platform

import ml_dtypes
import numpy as np
import pytest

import meshir as mi
import tensor_op_cases as cases
from tensor_op_cases import Slide

ONE = mi.Mesh(1)
PROCESSORS = ["", "haswell", "x86-64"] if platform.machine() == "x86_64" else [""]


def integers(*shape, dtype=np.float32, limit=3):
    """Their products add up exactly in any order."""
    return np.random.default_rng(shape).integers(-limit, limit + 1, shape).astype(dtype)


def assert_exact(f, *args, mesh=ONE, **options):
    expected = f(*(x.copy() for x in args))
    for actual, wanted in zip(mi.jit(f, mesh=mesh, **options)(*args), expected, strict=True):
        np.testing.assert_array_equal(np.asarray(actual), wanted, strict=True)


@pytest.mark.parametrize(
    ("processor", "dtype"),
    [(processor, np.float32) for processor in PROCESSORS] + [("", np.float64), ("", np.int32)],
)
def test_few_rows_times_a_matrix(processor, dtype, monkeypatch):
    def f(x, w, turned, narrow):
        return (
            np.maximum(x[:1] @ w, 0),
            x @ w,
            x[:3] @ turned.T + 1,
            x @ turned.T,
            turned @ x[0],
            x[1, :77] @ narrow.astype(dtype),
        )

    monkeypatch.setenv("MESHIR_CPU", processor)
    shapes = [(7, 301), (301, 1061), (1061, 301)]
    assert_exact(f, *(integers(*s, dtype=dtype) for s in shapes), integers(77, 4133, dtype=np.int8))


def test_a_batch_of_rows_against_deep_bfloat16_matrices():
    def f(x, w):
        wide = w.astype(np.float32)
        return np.einsum("brk,bnk->brn", x, wide), np.einsum("brn,bnk->brk", x[..., :19], wide)

    assert_exact(f, integers(3, 2, 8211), integers(3, 19, 8211, dtype=ml_dtypes.bfloat16))


def test_a_tall_product_with_few_columns():
    assert_exact(lambda x, w: [(x + 1) @ w], integers(1031, 1291), integers(1291, 67))


def test_lanes_beyond_the_depth_add_nothing():
    assert_exact(lambda x, w: [x @ (1 / w).T], integers(2, 67), np.full((71, 67), 0.5, np.float32))


@pytest.mark.parametrize("processor", PROCESSORS)
def test_narrow_operands_in_pairs(processor, monkeypatch):
    def f(signed, unsigned, halves, lhs, rhs):
        a, b, c = (x.astype(np.int32) for x in (signed, unsigned, halves))
        lhs, rhs = lhs.astype(np.float32), rhs.astype(np.float32)
        return a @ b, c @ a.T, a[:, :18] @ b[:18], lhs @ rhs

    monkeypatch.setenv("MESHIR_CPU", processor)
    halves = integers(17, 531, dtype=np.int16, limit=32767)
    halves[0] = -32768
    signed, unsigned = integers(53, 531, limit=128, dtype=int), integers(531, 71, limit=255)
    floats = [integers(*shape, dtype=ml_dtypes.bfloat16) for shape in [(53, 531), (531, 71)]]
    assert_exact(f, signed.astype(np.int8), abs(unsigned).astype(np.uint8), halves, *floats)


@pytest.mark.parametrize("processor", PROCESSORS)
def test_transposes(processor, monkeypatch):
    monkeypatch.setenv("MESHIR_CPU", processor)
    dtypes = [np.float32, np.float64, np.int8, ml_dtypes.bfloat16, bool]
    arrays = [integers(2, 37, 53, dtype=dtype, limit=99) for dtype in dtypes]
    assert_exact(
        lambda *xs: [x.swapaxes(1, 2) for x in xs] + [xs[0].T * 2, xs[0][0].T + xs[0][1, :, 0]],
        *arrays,
    )


@pytest.mark.parametrize("layout", [[0, 1, 2, 3], [0, 3, 1, 2], [1, 0, 2, 3], [3, 0, 1, 2]])
@pytest.mark.parametrize(
    ("image", "kernel", "slide"),
    [
        ((2, 35, 9, 41), (19, 35, 3, 3), Slide(3, 2, 1, 1)),
        ((2, 3, 5, 75), (70, 3, 7, 7), Slide(7, 2, 3, 3)),
        # As in the gradient of a kernel.
        ((19, 2, 39, 39), (17, 2, 19, 19), Slide(19, 1, 1, 0, 1, 2)),
    ],
)
def test_convolutions(image, kernel, slide, layout):
    case = cases.convolution_case(integers(*image), integers(*kernel), [slide] * 2, [layout] * 3)
    run = mi.Program.parse(case.function()).compile()
    case.check([run.per_device(*(x[None] for x in case.inputs))[0]])


def test_what_a_mask_drops_is_not_missed():
    def f(q, k, scattered):
        rows, columns = mi.asarray(np.arange(101))[:, None], mi.asarray(np.arange(1103))
        band = abs(9 * rows - columns) < 70
        both = (q + 1) @ k.T
        return (
            np.where(11 * rows >= columns, q @ k.T * 2, -1),
            np.where(band, (q + 2) @ k.T, 5) + 1,
            np.where(scattered, 7, (q + 3) @ k.T),
            np.where(band, both, -both),
        )

    scattered = np.ones((101, 1103), bool)
    scattered[[0, 47, 48, 100], [1102, 64, 511, 1088]] = False
    assert_exact(f, integers(101, 291), integers(1103, 291), scattered)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_zero_weights_still_meet_an_infinity():
    def f(weights, values):
        return [(np.cumsum(weights, 0) * 2) @ values]

    weights, values = np.tril(integers(149, 1031)), integers(1031, 71)
    weights[:50], weights[97, 1030] = 0, 1
    values[300, 70], values[600, 0] = np.inf, np.nan
    assert_exact(f, weights, values)


def sweep(u):
    u[1:-1, 1:-1] = u[:-2, 1:-1] + u[2:, 1:-1] - u[1:-1, :-2] - u[1:-1, 2:]
    return u


@pytest.mark.parametrize("devices", [1, 3])
def test_stencils_see_the_old_values(devices):
    def f(u, line):
        far, turned, old = u + 1, u[:, :203] * 2, u - 1
        far[20:] = far[:-20] + far[20:]
        turned[1:] = turned.T[1:]
        line[2:] = line[:-2] - line[1:-1]
        line[::2] *= 2
        return (
            mi.fori_loop(0, 3, lambda _, u: sweep(u), u),
            far,
            turned,
            line,
            sweep(old.copy()),
            old,
        )

    args = integers(203, 1031), integers(20011)
    assert_exact(f, *args, mesh=mi.Mesh(devices), in_specs=mi.P(0), donate_argnums=(0, 1))


def test_a_stencil_reads_past_the_part_that_it_updates():
    def f(x):
        totals = np.cumsum(x, 0)
        u = totals[:-1].copy()
        u[1:] = totals[2:] + totals[:-2]
        return (u,)

    assert_exact(f, integers(1000, 64))
