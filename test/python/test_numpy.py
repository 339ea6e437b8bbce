"""Each traceable NumPy function gives NumPy's values and types, on uneven shards."""

import ml_dtypes
import numpy as np
import pytest

import meshir as mi
from meshir import Mesh, P
from meshir._runtime.blocks import _poisoned_padding

MESH = Mesh((2, 3), ("x", "y"))
INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
RNG = np.random.default_rng(0)


def assert_same(sources, *args, specs=None):
    """Runs the expressions in `sources`, which call the arguments a, b and c, in one program."""
    sources = [line.strip() for line in sources.strip().splitlines()]

    def function(*values):
        names = {"np": np, "mi": mi, **dict(zip("abc", values, strict=False))}
        return [eval(source, names) for source in sources]

    specs = specs or tuple(P(*("x", "y")[: np.ndim(arg)]) for arg in args)
    with _poisoned_padding("zero"):
        results = mi.jit(function, mesh=MESH, in_specs=specs)(*args)
    with np.errstate(all="ignore"):
        references = function(*args)
    for source, result, reference in zip(sources, results, references, strict=True):
        result, reference = np.asarray(result), np.asarray(reference)
        assert (result.dtype, result.shape) == (reference.dtype, reference.shape), source
        if result.dtype in FLOATS:
            rtol = 8 * float(ml_dtypes.finfo(result.dtype).eps)
            result, reference = result.astype(np.float64), reference.astype(np.float64)
            np.testing.assert_allclose(result, reference, rtol, rtol / 8, err_msg=source)
        else:
            np.testing.assert_array_equal(result, reference, source)


def all_pairs(values, dtype):
    return np.meshgrid(*[np.array(values, dtype)] * 2)


COMPARISONS = "\n".join(f"a {symbol} b" for symbol in ["==", "!=", "<", "<=", ">", ">="])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_overflow_and_divide_by_zero_as_numpy_does(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = [low, low + 1, 0, 1, 2, 7, 65, high] + [-1, -7] * (low < 0)
    symbols = ["+", "-", "*", "/", "//", "%", "&", "|", "^", "<<", ">>"]
    sources = "\n".join(f"a {symbol} b" for symbol in symbols)
    sources += f"""
        {COMPARISONS}
        -a
        ~a
        abs(a)
        np.sign(a)
        np.fmod(a, b)
        a ** (b & 7)
        a ** 3
        np.maximum(a, b)
        np.clip(a, 1, 7)
        a.sum(0)
        a.prod(1)
        a.max(1)
        a.argmin(0)
        a @ b
        a.astype(np.float32)
        a.astype(np.int16)
        a < 1000
        a > -1000"""
    assert_same(sources, *all_pairs(values, dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_keep_nan_and_infinity(dtype):
    values = [-np.inf, -90, -2.5, -1, -0.0, 0, 1e-3, 0.5, 3, 90, np.inf, np.nan]
    names = "exp log sqrt tanh sin cos abs floor ceil rint sign isnan isinf isfinite expm1 log1p"
    sources = "\n".join(f"np.{name}(a)" for name in names.split())
    sources += f"""
        {COMPARISONS}
        a + b
        a - b
        a * b
        a / b
        a // b
        a % b
        a ** b
        a ** 2
        np.maximum(a, b)
        np.minimum(a, b)
        np.where(a > b, a, 2)
        a.max(0)
        a.min(1)
        a.argmax(1)
        b.argmin(1)
        a.astype(bool)"""
    assert_same(sources, *all_pairs(values, dtype))


def test_bools():
    sources = f"""
        {COMPARISONS}
        a + b
        a * b
        a ^ b
        ~a
        a @ b.T
        a.sum()
        a.mean(0)
        a.any(0)
        a.all(1)
        a.max(0)
        a.min()
        a.argmax(1)
        a.cumsum(1)
        a + 1
        a * 0.5"""
    assert_same(sources, RNG.random((5, 7)) < 0.7, RNG.random((5, 7)) < 0.2)


@pytest.mark.parametrize(
    "dtypes",
    [
        (np.int8, np.uint8),
        (np.int64, np.uint64),
        (np.uint32, np.float32),
        (np.int8, np.float16),
        (bool, np.uint16),
        (np.float32, np.float64),
    ],
)
def test_promotion(dtypes):
    a, b = (RNG.integers(-100, 100, (5, 5)).astype(dtype) for dtype in dtypes)
    sources = f"""
        {COMPARISONS}
        a + b
        np.maximum(a, b)
        np.where(a > b, a, b)
        np.concatenate([a, b])
        abs(a) @ (b > 0)
        (a > 0) @ abs(b)
        a * 2
        b * 2.5
        b * np.float64(2)"""
    assert_same(sources, a, b)


@pytest.mark.parametrize("spec", [P("x", "y"), P(None, "y", "x"), P(None, None, ("y", "x"))])
def test_reductions(spec):
    sources = """
        a.sum()
        np.sum(a, axis=(0, -1), keepdims=True)
        a.sum(1, dtype=np.float32)
        a.sum(where=a > 0, initial=2)
        a.mean((1, 2))
        a.var(0, ddof=1)
        a.std(-1, keepdims=True)
        a.max((0, 2))
        a.min(keepdims=True)
        a.prod(0)
        (a > 2).any(1)
        (a > -3).all(2)
        a.argmax()
        a.argmin(-1, keepdims=True)
        a.cumsum()
        np.cumsum(a, -2)
        np.linalg.norm(a)
        np.linalg.norm(a, 1, axis=1)
        np.linalg.norm(a, np.inf, axis=(2, 0), keepdims=True)
        a[:0].sum(0)"""
    assert_same(sources, RNG.integers(-3, 4, (3, 4, 7)).astype(np.float64), specs=(spec,))


@pytest.mark.parametrize("spec", [P("x", "y"), P("y", None, "x")])
def test_rearranging(spec):
    sources = """
        a.T
        a.reshape(-1, 14)
        a.reshape(7, 1, 12, order="F")
        a.transpose(1, 2, 0)
        a.swapaxes(0, -1)
        np.moveaxis(a, [0, 1], [-1, 0])
        np.expand_dims(a, (0, 3))
        a[:, :1].squeeze()
        np.broadcast_to(a[:, None], (2, 3, 5, 4, 7))
        np.concatenate([a, a[:, :1], -a], 1)
        np.stack([a, 2 * a], -1)
        np.split(a, 2, 1)[1]
        np.split(a, [2, 3], -1)[2]
        np.pad(a, 1)
        np.pad(a, [(0, 2), (1, 0), (3, 3)], constant_values=5)
        np.pad(a, 2, "reflect")
        np.roll(a, 5)
        np.roll(a, (1, -2), (0, 2))
        np.flip(a)
        np.flip(a, 1)
        np.tril(a, -1)
        np.triu(a, 2)
        np.repeat(a, 2, 1)
        np.zeros_like(a, np.int8)
        np.ones_like(a)
        np.full_like(a, 3, shape=(2, 2))"""
    assert_same(sources, np.arange(84, dtype=np.float32).reshape(3, 4, 7), specs=(spec,))


@pytest.mark.parametrize("spec", [P("x", "y"), P(None, None, ("x", "y"))])
def test_indexing(spec):
    sources = """
        a[-1]
        a[1, -2, 3]
        a[..., None, 1::2]
        a[::-1, 3:0:-2, -100:100:3]
        a[:, 2:2]
        a[b]
        a[:, b, ::2]
        a[b, :, b]
        a[1, :, b]
        a[..., [6, 0, -1]]
        a[np.array([True, False, True])]
        a.take(b, -1)
        np.take(a, b * 20)
        np.take(a, b * 9, 1, mode="wrap")
        np.take_along_axis(a, a.argmax(1, keepdims=True), 1)
        mi.asarray(np.arange(5.0))[b]
        mi.dynamic_slice(a, [b[0, 0], 9, b[1, 1]], [2, 3, 4])
        mi.dynamic_update_slice(a, -a[:2, :1, :5], [b[0, 1], b[0, 0], 1])"""
    a = RNG.permutation(84).reshape(3, 4, 7).astype(np.int32)
    assert_same(sources, a, np.array([[-3, 2], [0, -1]]), specs=(spec, P("y")))


def test_sorting_differences_and_counts():
    sources = """
        np.sort(a, 0)
        np.sort(c)
        np.sort(a.astype(np.uint8), None)
        np.argsort(c, stable=True)
        np.searchsorted(np.sort(c), a)
        np.searchsorted(c, c, "right", np.argsort(c))
        np.bincount(b, minlength=6)
        np.bincount(b, a[0], 6)
        np.diff(a, 2, 0, prepend=1)
        np.diff(a > 0)
        np.gradient(a, 0.5)[1]
        np.gradient(a, axis=0, edge_order=2)
        np.gradient(a, 2.0 ** np.arange(7), axis=1, edge_order=2)
        np.gradient(a, 2.0 ** np.arange(5), axis=0)
        np.tile(a, (2, 1, 3))
        np.round(a / 7, 2)
        a.astype(int).round(-1)
        np.vdot(a, a)
        np.vdot(a, a.T)
        np.trace(a, 1)
        a.diagonal(-2, 1, 0)
        np.isclose(c, c[::-1], atol=1, equal_nan=True)
        np.allclose(a, a + 1e-9)
        np.arctan2(a, c)
        np.arcsin(a / 9) + np.arccos(a / 9) + np.arctanh(a / 99)
        np.sinh(c) + np.cosh(c) + np.arcsinh(c) + np.arccosh(c + 3) + np.arctan(c)"""
    a = RNG.integers(-20, 20, (5, 7)).astype(np.float64)
    assert_same(sources, a, RNG.integers(0, 6, 7), np.array([2, np.nan, 0, np.inf, -0.0, 2, -1]))


def test_products():
    sources = """
        a @ b
        a[0] @ c
        c @ b
        c @ c
        a[:, None] @ np.stack([b, -b])
        a.dot(b)
        np.dot(a, 2)
        np.tensordot(a, a, ([0, 2], [0, 2]))
        np.tensordot(c, b, 0)
        np.einsum("...i,ij->j...", a, b)
        np.einsum("abi,ij,kj,k->ba", a, b, b, c)
        np.einsum("ii->i", b @ b.T)
        np.einsum("ii", b @ b.T)
        np.einsum("abi->i", a)
        a[..., :0] @ b[:0]"""
    args = [RNG.integers(-3, 4, shape).astype(np.float32) for shape in [(3, 4, 7), (7, 5), (7,)]]
    assert_same(sources, *args)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_narrow_floats_accumulate_in_float32(dtype):
    total = mi.jit(lambda a: (a.sum(), a @ a, a.mean()), mesh=MESH, in_specs=P("y"))
    assert [float(x) for x in total(np.ones(8192, dtype))] == [8192, 8192, 1]


def test_an_index_out_of_range_fails_the_run():
    take = mi.jit(lambda a, i: a[i], mesh=MESH, in_specs=(P("y"), P("x")))
    with pytest.raises(mi.Error, match="7"):
        take(np.arange(7.0), np.array([0, 1, 7]))
    np.testing.assert_array_equal(take(np.arange(7.0), np.array([0, -7, 6])), [0, 0, 6])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("np.unique(a)", "numpy.unique cannot be traced"),
        ("a.nonzero()", ".nonzero cannot be traced"),
        ("np.add.reduce(a)", "add.reduce cannot be traced"),
        ("np.exp(a, out=a)", "out="),
        ("np.arange(9)[a.argmax()]", r"mi.asarray\(table\)"),
        ("np.array([a, a])", "np.stack"),
        ("1 if a.sum() else 0", "bool"),
        ("a.__setitem__(0, a)", "cannot be broadcast"),
        ("a[a > 0]", "np.where"),
        ("a[3]", "index 3 is out of bounds for axis 0 with size 3"),
        ("a @ a", r"float32\[3,4\]"),
        ("a + a.T", r"float32\[4,3\]"),
        ("a.sum(2)", "axis 2"),
        ("a.reshape(5)", "size 12"),
        ("a.astype(complex)", "complex.* is not supported"),
        ("a.astype(np.int8) + 300", "300"),
        ("mi.constrain(a, mi.P('z'))", "no axis 'z'"),
    ],
)
def test_errors_name_the_line_and_the_cause(source, message):
    function = eval(compile(f"lambda a: {source}", "model.py", "eval"))
    with pytest.raises(mi.Error, match=rf"^model.py:1: .*{message}"):
        mi.jit(function, mesh=MESH).trace(mi.ShapedArray((3, 4), np.float32))
