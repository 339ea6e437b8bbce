"""The tensor ops as front ends trace them and as the dialect's builders make them, and float8."""

import ml_dtypes
import numpy as np
import pytest

import meshir as mi
from meshir import Mesh, P
from meshir._ops import gathers, order
from meshir._runtime.blocks import _poisoned_padding
from meshir.mlir.dialects import mesh

X = np.random.default_rng(0).permutation(35).reshape(5, 7).astype(np.float32)


def run(function, *args):
    with _poisoned_padding("max"):
        results = mi.jit(function, mesh=Mesh(3, "x"), in_specs=P("x"))(*args)
    return [np.asarray(result) for result in results]


@pytest.mark.parametrize(
    "values",
    [
        np.uint8([200, 3, 128, 3, 0, 255, 127]),
        np.int8([-128, 3, 127, 3, 0, -1, 5]),
        np.float32([0, np.nan, -np.inf, -0.0, 2, np.inf, np.nan]),
    ],
)
def test_descending_orders_are_stable_with_nan_greatest(values):
    def function(x):
        down = order.sort([x], 0, descending=True)[0], order.argsort(x, 0, descending=True)
        return *down, *order.top_k(x, 3, 0), *order.top_k(x, 3, 0, largest=False)

    up = np.argsort(values, stable=True)
    down = 6 - np.argsort(values[::-1], stable=True)[::-1]
    expected = [each for at in (down, down[:3], up[:3]) for each in (values[at], at)]
    for result, reference in zip(run(function, values), expected, strict=True):
        assert result.tobytes() == reference.tobytes()


def test_windows_that_do_not_fit_are_clamped_or_dropped():
    starts = np.int8([[1, 2], [4, 5], [-1, 0], [1, 3]])
    dims = gathers.WindowDims(window=(1,), collapsed=(0,), indexed=(0, 1))

    def function(x, at):
        clamped = gathers.gather(x, list(at.T), dims, (4, 3))
        return clamped, gathers.scatter(x, list(at.T), clamped, dims, "sum")

    clamped, added = run(function, X, starts)
    np.testing.assert_array_equal(clamped, [X[1, 2:5], X[4, 4:], X[0, :3], X[1, 3:6]])
    np.testing.assert_array_equal((added - X)[1], X[1] * [0, 0, 1, 2, 2, 1, 0])
    np.testing.assert_array_equal(added[[0, 2, 3, 4]], X[[0, 2, 3, 4]])


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_float8_is_stored_moved_and_converted(dtype):
    every = np.arange(256, dtype=np.uint8).view(dtype)
    wide = np.linspace(-400, 400, 256, dtype=np.float32)

    def function(x, y):
        return x.astype(np.float32), np.roll(x, 5), y.astype(dtype), mi.asarray(every)[::-1]

    for result, expected in zip(run(function, every, wide), function(every, wide), strict=True):
        assert result.dtype == expected.dtype
        np.testing.assert_array_equal(result.astype(np.float32), expected.astype(np.float32))


def test_the_builders_infer_their_types():
    ids, kernel = np.int32([4, 9]), np.ones((2, 5, 3), np.float32)
    rows = {"indexed_dims": [0], "index_dims": [0], "follows": [-1, 1]}
    layout = dict.fromkeys(["input_dims", "kernel_dims", "result_dims"], (0, 1, 2))
    arrays = [X, ids, X[None], kernel]
    with mi.build() as program:
        mesh.cluster("m", shape=(1,))
        with program.function("f", list(map(mi.typeof, arrays))) as f:
            x, i, image, weights = f.args
            found = mesh.lookup(x, [i], shape=[2, 7], fill=-1, **rows)
            pooled = mesh.reduce_window(x, reduction="max", window=[5, 1])
            f.ret(
                found,
                mesh.update(x, found, [i], reduction="sum", **rows),
                mesh.roll(mesh.reverse(x, dims=[1]), shifts=[2, 0]),
                mesh.shifted_slices(x, offsets=[[1, 2]], shape=[3, 3])[0],
                mesh.scan(mesh.sort(mesh.barrier([x]), dim=0)[0], dim=1),
                mesh.top_k(x, k=2, dim=1)[1],
                mesh.convolution(image, weights, strides=[2], **layout),
                mesh.window_gradient(x, pooled, window=[5, 1]),
            )
    expected = [
        [X[4], [-1] * 7],
        X * np.c_[[1, 1, 1, 1, 2]],
        np.roll(X[:, ::-1], 2, 0),
        X[1:4, 2:5],
        np.sort(X, 0).cumsum(1),
        np.argsort(-X)[:, :2],
        [[[X[:, at : at + 3].sum() for at in (0, 2, 4)]] * 2],
        X * np.equal(X, X.max(0)),
    ]
    for result, reference in zip(program.compile()(*arrays), expected, strict=True):
        np.testing.assert_array_equal(result, reference)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: mesh.top_k(x, k=-1, dim=0), "not negative"),
        (lambda x: mesh.top_k(x, k=1, dim=2), "dim"),
        (lambda x: mesh.scan(x, dim=0, reduction="bitwise_or"), "bitwise_or"),
        (lambda x: mesh.reduce_window(x, window=[1, 1], strides=[0, 1]), "strides"),
        (lambda x: mesh.roll(x, shifts=1), "must be a list"),
    ],
)
def test_the_builders_refuse_what_is_invalid(build, message):
    with mi.build() as program, program.function("f", [mi.typeof(X)]) as f:
        with pytest.raises(mi.Error, match=message):
            build(*f.args)
        f.ret()
