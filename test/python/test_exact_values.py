"""What has no split sum gives the bits that it gives on one device."""

import ml_dtypes
import numpy as np
import pytest

import meshir as mi
from meshir import Mesh, P

FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]


def split(function, devices, *args):
    specs = (P(0), *[P()] * (len(args) - 1))
    return np.asarray(mi.jit(function, mesh=Mesh(devices), in_specs=specs, out_specs=P())(*args))


@pytest.mark.parametrize("devices", [1, 3, 4])
@pytest.mark.parametrize(
    "look_up",
    [
        lambda t, i: t[i],
        lambda t, i: t[[0, 700]],
        lambda t, i: np.stack([t[i[0]], t[i[1]]]),
        lambda t, i: mi.dynamic_slice(t, (i[0],), (2,)),
    ],
)
def test_devices_that_lack_a_row_do_not_compute_on_it(look_up, devices):
    table, rows = np.arange(1, 702, dtype=np.float32), np.array([0, 700])
    divisors = np.array([0, 1], np.float32)
    assert split(lambda t, i: (look_up(t, i) / divisors).sum(), devices, table, rows) == np.inf


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_lookup_keeps_zeros_and_infinities(dtype):
    table = np.tile(np.array([-0.0, 0.0, -np.inf, np.inf, -3], dtype), 101)
    rows = np.array([0, 501, 252, 3, 504, 500])
    assert split(lambda t, i: t[i], 3, table, rows).tobytes() == table[rows].tobytes()
    assert split(lambda t, i: 1 / t[i], 3, table, 500) == -np.inf


def test_a_lookup_keeps_nan():
    assert np.isnan(split(lambda t, i: t[i], 3, np.full(500, np.nan), np.array([0, 499]))).all()


def test_a_copy_that_is_made_a_pending_sum_keeps_its_negative_zero():
    f = mi.jit(lambda x: x, mesh=Mesh(3), in_specs=P(), out_specs=P(unreduced=0))
    assert np.signbit(sum(f(np.array([-0.0])).shards, np.array(-0.0)))


def test_a_pending_sum_passes_through_a_lookup():
    def rows_of_product(a, b, i):
        return (a @ b)[i]

    f = mi.jit(rows_of_product, mesh=Mesh(3), in_specs=(P(None, 0), P(0), P()), out_specs=P())
    args = np.ones((50, 900)), np.ones((900, 3)), np.array([4, 49])
    assert f.trace(*args).report().bytes_per_device == 2 * 2 * 6 * 8 // 3
    assert mi.check(f, *args) == 0


CONVOLUTION = """
mesh.cluster @m(shape = {devices})
func.func @main(%x: tensor<5x7xf32> {{mesh.sharding = #mesh.shard<@m, [[], [0]]>}},
                %w: tensor<2x7xf32>) -> tensor<4xf32> {{
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %one = arith.constant 1.0 : f32
  %0 = linalg.generic {{
    indexing_maps = [affine_map<(o, k, c) -> (o + k, c)>, affine_map<(o, k, c) -> (k, c)>,
                     affine_map<(o, k, c) -> (o)>],
    iterator_types = ["parallel", "reduction", "reduction"]}}
    ins(%x, %w : tensor<5x7xf32>, tensor<2x7xf32>) outs(%zeros : tensor<4xf32>) {{
  ^bb0(%a: f32, %b: f32, %total: f32):
    {body}
    %sum = arith.addf %total, %term : f32
    linalg.yield %sum : f32
  }} -> tensor<4xf32>
  return %0 : tensor<4xf32>
}}
"""


@pytest.mark.parametrize("devices", [2, 3])
@pytest.mark.parametrize(
    ("body", "term"),
    [
        ("%term = arith.mulf %a, %b : f32", 6),
        ("%p = arith.mulf %a, %b : f32 %term = arith.addf %p, %one : f32", 7),
        (
            "%p = arith.addf %a, %one : f32 %q = arith.addf %b, %one : f32"
            " %term = arith.mulf %p, %q : f32",
            12,
        ),
        ("%term = arith.mulf %one, %one : f32", 1),
        ("%p = math.exp2 %a : f32 %q = math.exp2 %b : f32 %term = arith.mulf %p, %q : f32", 32),
    ],
)
def test_padding_adds_nothing_whatever_the_body(body, term, devices):
    run = mi.Program.parse(CONVOLUTION.format(devices=devices, body=body)).compile()
    result = run(np.full((5, 7), 2, np.float32), np.full((2, 7), 3, np.float32))
    np.testing.assert_allclose(result, np.full(4, 14 * term), rtol=1e-6)
