"""Plans that need `--mesh-raise`, each at the bytes that an expert's moves."""

import numpy as np
import pytest

import meshir as mi
from meshir import Mesh, P

X4, GRID = Mesh((4,), ("x",)), Mesh((2, 4), ("x", "y"))
ROWS, COLUMNS = P("x"), P(None, "x")


def whole_numbers(*shape):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(np.float32)


def moved(function, mesh, in_specs, out_specs, *args):
    """Returns the bytes per device, once the result has proved to be NumPy's."""
    jitted = mi.jit(function, mesh=mesh, in_specs=tuple(in_specs), out_specs=out_specs)
    np.testing.assert_array_equal(jitted(*args), function(*args))
    return jitted.trace(*args).partition().report().bytes_per_device


def test_adding_to_the_interior_moves_nothing():
    def add(u):
        return mi.dynamic_update_slice(u, u[8:-8, 8:-8] + 0.5, (8, 8))

    assert moved(add, GRID, [P("x", "y")], P("x", "y"), whole_numbers(128, 128)) == 0


@pytest.mark.parametrize(
    "change", [lambda r: r + 1, lambda r: r - 3, lambda r: r * 2, np.zeros_like]
)
@pytest.mark.parametrize(("start", "stop"), [(10, 20), (28, 40), (70, 71), (3, 100)])
def test_changing_a_range_of_rows_moves_nothing(change, start, stop):
    def update(u):
        return mi.dynamic_update_slice(u, change(u[start:stop]), (start, 0))

    assert moved(update, X4, [ROWS], ROWS, whole_numbers(128, 16)) == 0


def test_a_jacobi_sweep_moves_its_halos():
    def sweep(u, f):
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        return mi.dynamic_update_slice(u, 0.25 * around + f[1:-1, 1:-1], (1, 1))

    u = whole_numbers(128, 128)
    assert moved(sweep, X4, [ROWS, ROWS], ROWS, u, u.T) == 2 * 128 * 4


def test_slices_of_a_padded_tensor_move_its_halos():
    def smooth(u):
        wide = np.pad(u, ((2, 2), (0, 0)))
        return sum(wide[k : k + 64] for k in range(5))

    assert moved(smooth, X4, [ROWS], ROWS, whole_numbers(64, 32)) == 2 * 2 * 32 * 4


def test_a_difference_that_is_padded_back_moves_one_row():
    def difference(u):
        return np.pad(u[1:] - u[:-1], ((0, 1), (0, 0)))

    assert moved(difference, X4, [ROWS], ROWS, whole_numbers(64, 32)) == 32 * 4


def test_swapping_halves_is_one_permute():
    def rotate(a):
        return np.concatenate([-a[:, 32:], a[:, :32]], 1)

    assert moved(rotate, X4, [COLUMNS], COLUMNS, whole_numbers(128, 64)) == 8192


def test_the_gradient_of_a_roll_is_one_permute():
    def unroll(g):
        rest = ((0, 0), (0, 0))
        return np.pad(g[1:], ((0, 1), *rest)) + np.pad(g[:1], ((3, 0), *rest))

    assert moved(unroll, X4, [ROWS], ROWS, whole_numbers(4, 16, 128)) == 16 * 128 * 4


def test_a_lookup_in_each_row_moves_nothing():
    def pick(a, i):
        return a[np.arange(64)[:, None], i]

    columns = np.random.default_rng(0).integers(-512, 512, (64, 128), np.int32)
    assert moved(pick, X4, [ROWS, ROWS], ROWS, whole_numbers(64, 512), columns) == 0


def test_folded_heads_move_nothing():
    def scores(q, k):
        return (q.reshape(16, 32, 16) @ k.reshape(16, 16, 32)).reshape(2, 8, 32, 32)

    q, k = whole_numbers(2, 8, 32, 16), whole_numbers(2, 8, 16, 32)
    assert moved(scores, X4, [COLUMNS, COLUMNS], COLUMNS, q, k) == 0


def test_a_layer_on_folded_tokens_moves_nothing():
    def layer(x, w, bias):
        return np.maximum(x.reshape(48, 16) @ w + bias, 0).reshape(4, 12, 24)

    args = whole_numbers(4, 12, 16), whole_numbers(16, 24), whole_numbers(24)
    assert moved(layer, GRID, [P("x", "y"), P(), P()], P("x", "y"), *args) == 0


def test_a_weight_gradient_on_folded_tokens_is_one_sum():
    def gradient(x, dy):
        return x.reshape(48, 16).T @ dy.reshape(48, 24)

    def unfolded(x, dy):
        return np.einsum("bsi,bso->io", x, dy)

    args = GRID, [P("x", "y")] * 2, P(), whole_numbers(4, 12, 16), whole_numbers(4, 12, 24)
    assert moved(gradient, *args) == moved(unfolded, *args)


def test_a_padded_convolution_moves_its_halos():
    program = mi.Program.parse("""
      mesh.cluster @m(shape = 4)
      func.func @main(%x: tensor<1x64x64x8xf32> {mesh.sharding = #mesh.shard<@m, [[], [0]]>},
                      %k: tensor<3x3x8x8xf32> {mesh.sharding = #mesh.shard<@m, [[]]>})
          -> (tensor<1x64x64x8xf32> {mesh.sharding = #mesh.shard<@m, [[], [0]]>}) {
        %zero = arith.constant 0.0 : f32
        %wide = tensor.pad %x low[0, 1, 1, 0] high[0, 1, 1, 0] {
        ^bb0(%n: index, %h: index, %w: index, %c: index):
          tensor.yield %zero : f32
        } : tensor<1x64x64x8xf32> to tensor<1x66x66x8xf32>
        %init = arith.constant dense<0.0> : tensor<1x64x64x8xf32>
        %y = linalg.conv_2d_nhwc_hwcf ins(%wide, %k : tensor<1x66x66x8xf32>, tensor<3x3x8x8xf32>)
            outs(%init : tensor<1x64x64x8xf32>) -> tensor<1x64x64x8xf32>
        return %y : tensor<1x64x64x8xf32>
      }""")
    x, k = whole_numbers(1, 64, 64, 8), whole_numbers(3, 3, 8, 8)
    wide = np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
    expected = sum(wide[:, i : i + 64, j : j + 64] @ k[i, j] for i, j in np.ndindex(3, 3))
    np.testing.assert_array_equal(program.compile()(x, k), expected)
    assert program.report().bytes_per_device == 4096


def test_putting_a_constant_in_each_row_moves_nothing():
    program = mi.Program.parse("""
      mesh.cluster @m(shape = 4)
      func.func @main(%a: tensor<256x16xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>},
                      %i: tensor<256x2xi32> {mesh.sharding = #mesh.shard<@m, [[0]]>})
          -> (tensor<256x16xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>}) {
        %empty = tensor.empty() : tensor<256x2xi32>
        %rows = linalg.generic {indexing_maps = [affine_map<(r, c) -> (r, c)>],
            iterator_types = ["parallel", "parallel"]} outs(%empty : tensor<256x2xi32>) {
        ^bb0(%unused: i32):
          %r = linalg.index 0 : index
          %row = arith.index_cast %r : index to i32
          linalg.yield %row : i32
        } -> tensor<256x2xi32>
        %nines = arith.constant dense<9.0> : tensor<256x2xf32>
        %b = mesh.update %a[%rows, %i] with %nines
            indexed_dims = [0, 1] index_dims = [0, 1] follows = [-1, -1]
            : (tensor<256x16xf32>, tensor<256x2xf32>, tensor<256x2xi32>, tensor<256x2xi32>)
            -> tensor<256x16xf32>
        return %b : tensor<256x16xf32>
      }""")
    a = whole_numbers(256, 16)
    columns = np.random.default_rng(0).integers(0, 16, (256, 2), np.int32)
    expected = a.copy()
    np.put_along_axis(expected, columns, 9, 1)
    np.testing.assert_array_equal(program.compile()(a, columns), expected)
    assert program.report().bytes_per_device == 0
