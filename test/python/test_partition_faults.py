"""Cases that other partitioners get wrong, each with its right value."""

import numpy as np
import pytest

import meshir as mi
from meshir import Mesh, P, ShardedArray

X2, X4 = Mesh((2,), ("x",)), Mesh((4,), ("x",))


def grid(x, y):
    return Mesh((x, y), ("x", "y"))


def arange(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def ones(*shape):
    return np.ones(shape, np.float32)


def run(function, mesh, in_specs, out_specs, *args):
    """Returns the result and the report."""
    jitted = mi.jit(function, mesh=mesh, in_specs=tuple(in_specs), out_specs=out_specs)
    return jitted(*args), jitted.trace(*args).partition().report()


def reshard(array, mesh, source, target):
    result, report = run(lambda a: a, mesh, [source], target, array)
    np.testing.assert_array_equal(result, array)
    return result, report


def moves(report):
    return [(c.op.removeprefix("mesh."), tuple(c.axes)) for c in report.collectives]


def shards(array):
    return [shard.tolist() for shard in array.shards]


def test_axis_order_changes_the_cost():
    _, to_major = reshard(arange(8), grid(2, 2), P(("x", "y")), P("x"))
    _, to_minor = reshard(arange(8), grid(2, 2), P(("x", "y")), P("y"))
    assert moves(to_major) == [("all_gather", ("y",))]
    assert to_minor.bytes_per_device > to_major.bytes_per_device


def test_fully_sharded_layouts_never_rebuild_the_tensor():
    specs = {"in_specs": (P("y", None, "x"),), "out_specs": P(None, ("x", "y"))}
    jitted = mi.jit(lambda a: a, mesh=grid(4, 2), **specs)
    np.testing.assert_array_equal(jitted(arange(8, 8, 8)), arange(8, 8, 8))
    ops = jitted.trace(arange(8, 8, 8)).partition().walk()
    assert max(np.prod(result.type.shape) for op in ops for result in op.results) == 64


def test_a_grouped_convolution_keeps_its_batch_split():
    program = mi.Program.parse("""
      mesh.cluster @m(shape = 2)
      func.func @main(%x: tensor<4x6x6x2x2xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>},
                      %k: tensor<2x1x3x3x2xf32> {mesh.sharding = #mesh.shard<@m, [[]]>})
          -> tensor<4x4x4x2x1xf32> {
        %zero = arith.constant dense<0.0> : tensor<4x4x4x2x1xf32>
        %y = linalg.conv_2d_nhwgc_gfhwc ins(%x, %k : tensor<4x6x6x2x2xf32>, tensor<2x1x3x3x2xf32>)
            outs(%zero : tensor<4x4x4x2x1xf32>) -> tensor<4x4x4x2x1xf32>
        return %y : tensor<4x4x4x2x1xf32>
      }""")
    assert moves(program.report()) == []
    result = program.compile()(ones(4, 6, 6, 2, 2), ones(2, 1, 3, 3, 2))
    assert shards(result) == [(18 * ones(2, 4, 4, 2, 1)).tolist()] * 2


def test_a_sum_may_stay_unreduced():
    result, report = run(lambda t: t.sum(0), X2, [P("x")], P(unreduced=("x",)), ones(4, 3))
    assert (shards(result), moves(report)) == ([[2, 2, 2]] * 2, [])


def test_resharding_works_on_a_mesh_of_rank_two():
    _, report = reshard(arange(4, 6), grid(2, 3), P("x"), P())
    assert moves(report) == [("all_gather", ("x",))]


@pytest.mark.parametrize(
    ("sharding", "message"), [("[[1]]", "out of bounds"), ("[[], [0]]", "has 2 entries")]
)
def test_a_sharding_must_fit(sharding, message):
    with pytest.raises(mi.Error, match=f":3:.*{message}"):
        mi.Program.parse(f"""mesh.cluster @m(shape = 2)
          func.func @main(%t: tensor<6xf32>) {{
            %s = mesh.shard %t to <@m, {sharding}> : tensor<6xf32>
            return
          }}""").partition()


def test_an_unused_argument_stays_whole():
    jitted = mi.jit(lambda a, _: np.exp(a), mesh=grid(2, 2), in_specs=(P("x", "y"), None))
    ops = jitted.trace(ones(4, 6), ones(3)).partition().walk()
    function = next(op for op in ops if op.name == "func.func").opview
    assert [tensor.shape for tensor in function.type.inputs] == [[2, 3], [3]]


def test_a_batched_matmul_runs_on_one_device():
    result, _ = run(np.matmul, Mesh((1,)), [P(), P()], P(), ones(2, 3, 4), ones(2, 4, 5))
    np.testing.assert_array_equal(result, 4 * ones(2, 3, 5), strict=True)


def test_a_dynamic_slice_is_clamped_globally():
    def last_four(t, start):
        return mi.dynamic_slice(t, (start,), (4,))

    result, _ = run(last_four, X2, [P("x"), P()], P("x"), arange(8), np.int32(6))
    assert shards(result) == [[4, 5], [6, 7]]


def test_a_contraction_may_stay_unreduced_over_two_axes():
    both = ("x", "y")
    result, report = run(
        lambda a, b: b @ a, grid(2, 2), [P(both), P(both)], P(unreduced=both), ones(8, 3), ones(8)
    )
    assert (shards(result), moves(report)) == ([[2, 2, 2]] * 4, [])
    np.testing.assert_array_equal(result, [8, 8, 8])


def test_a_linear_layer_keeps_both_leading_dimensions_split():
    a, w = arange(2, 4, 3), arange(3, 5)
    result, report = run(np.matmul, grid(2, 2), [P("x", "y"), P()], None, a, w)
    np.testing.assert_array_equal(result, a @ w)
    assert (result.spec, moves(report)) == (P("x", "y"), [])


def test_a_reshape_may_drop_an_axis_of_size_one():
    t, other = arange(1, 8), arange(1, 2, 4)
    specs = [P("x", "y"), P("x", "y")]
    result, report = run(lambda a, b: a.reshape(1, 2, 4) + b, grid(1, 2), specs, specs[0], t, other)
    np.testing.assert_array_equal(result, 2 * other)
    assert moves(report) == []


@pytest.mark.parametrize("out_spec", [P(), P(unreduced=("x",))])
def test_a_scalar_added_to_a_pending_sum_counts_once(out_spec):
    result, _ = run(lambda t: t.sum() + 100, X2, [P("x")], out_spec, arange(4) + 1)
    assert np.asarray(result) == 110


def test_the_norm_is_of_the_sum():
    pending = P(unreduced=("x",))
    t = ShardedArray.from_shards([np.float32([3, 0]), np.float32([0, 4])], X2, pending, (2,))
    result, _ = run(np.linalg.norm, X2, [pending], P(), t)
    assert np.asarray(result) == 5


def test_splitting_an_unreduced_value_reduces_every_axis():
    mesh, pending = grid(2, 2), P(unreduced=("x", "y"))
    t = ShardedArray.from_shards([(i + 1) * ones(4) for i in range(4)], mesh, pending, (4,))
    result, _ = run(lambda a: a, mesh, [pending], P("x"), t)
    assert shards(result) == [[10, 10]] * 4


@pytest.mark.parametrize("mesh", [X2, X4])
def test_the_mean_of_uneven_shards(mesh):
    result, _ = run(np.mean, mesh, [P("x")], P(), arange(3, 2) + 1)
    assert np.asarray(result) == 3.5


def test_a_constraint_need_not_divide_the_size():
    result, _ = run(lambda t: mi.constrain(t, P("x")), X4, [P()], None, arange(9, 2))
    assert [len(shard) for shard in result.shards] == [3, 3, 3, 0]


def test_a_loop_index_is_global():
    program = mi.Program.parse("""
      mesh.cluster @m(shape = 2)
      func.func @main() -> (tensor<4xi64> {mesh.sharding = #mesh.shard<@m, [[0]]>}) {
        %empty = tensor.empty() : tensor<4xi64>
        %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>],
            iterator_types = ["parallel"]}
            outs(%empty : tensor<4xi64>) {
        ^bb0(%unused: i64):
          %i = linalg.index 0 : index
          %wide = arith.index_cast %i : index to i64
          linalg.yield %wide : i64
        } -> tensor<4xi64>
        return %r : tensor<4xi64>
      }""")
    assert shards(program.compile()()) == [[0, 1], [2, 3]]


def test_a_resharding_takes_all_of_its_steps():
    result, _ = reshard(arange(8, 8), grid(2, 2), P(), P("x", "y"))
    assert [shard.shape for shard in result.shards] == [(4, 4)] * 4


def on_two_devices(type, body, result=None, arguments=""):
    return mi.Program.parse(f"""
      mesh.cluster @m(shape = 2)
      func.func @main(%x: {type} {{mesh.sharding = #mesh.shard<@m, [[0]]>}}{arguments})
          -> {result or type} {{
        {body}
        return %r : {result or type}
      }}""")


def test_a_named_op_keeps_its_index_offset_in_text():
    program = on_two_devices(
        "tensor<4x2xf32>",
        """%low = arith.constant 0.0 : f64
        %high = arith.constant 1.0 : f64
        %seed = arith.constant 7 : i32
        %all = linalg.fill_rng_2d ins(%low, %high, %seed : f64, f64, i32)
            outs(%x : tensor<4x2xf32>) -> tensor<4x2xf32>
        %r = mesh.shard %all to <@m, [[0]]> : tensor<4x2xf32>""",
    )
    versions = (
        mi.Program.parse(str(program.partition())),
        program.run_passes("mesh-strip-shardings"),
    )
    np.testing.assert_array_equal(*[version.compile()(ones(4, 2)) for version in versions])


@pytest.mark.parametrize(
    ("op", "type"),
    [
        ("tensor.extract %x[%i] : tensor<5xf32>", "f32"),
        ("tensor.extract_slice %x[%i] [1] [1] : tensor<5xf32> to tensor<1xf32>", "tensor<1xf32>"),
    ],
)
def test_padding_cannot_be_read(op, type):
    run = on_two_devices("tensor<5xf32>", f"%r = {op}", type, ", %i: index").compile()
    assert np.asarray(run(arange(5), 4)).item() == 4
    with pytest.raises(mi.Error, match="out of bounds"):
        run(arange(5), 5)


def test_a_size_that_overflows_once_padded_is_refused():
    type = f"tensor<{2**63 - 1}xi8>"
    with pytest.raises(mi.Error, match="with padding, overflows the limit"):
        on_two_devices(type, f"%r = mesh.shard %x to <@m, [[]]> : {type}").partition()
