"""Programs that other partitioners split badly, each with the figure that an expert reaches."""

import re

import ml_dtypes
import numpy as np
import pytest

import meshir as mi
from meshir import Mesh, P

X4 = Mesh((4,), ("x",))
DTYPES = {"f32": np.float32, "i32": np.int32}


def f32(*shape):
    return mi.ShapedArray(shape, np.float32)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def planned(function, in_specs, out_specs, *args, mesh=X4):
    """The report, once the result has been checked."""
    jitted = mi.jit(function, mesh=mesh, in_specs=in_specs, out_specs=out_specs)
    mi.check(jitted, *args)
    return jitted.trace(*args).report()


def planned_ir(arguments, results, body, devices=4):
    """The same for IR. An argument or result is a type, and a sharding's entries or None."""

    def slot(type, split):
        return type if split is None else f"{type} {{mesh.sharding = #mesh.shard<@m, {split}>}}"

    inputs = ", ".join(f"%a{i}: {slot(*each)}" for i, each in enumerate(arguments))
    outputs = ", ".join(slot(*each) for each in results)
    returned = ", ".join(f"%r{i}" for i in range(len(results)))
    program = mi.Program.parse(
        f"mesh.cluster @m(shape = {devices})\nfunc.func @main({inputs}) -> ({outputs}) {{\n"
        f"{body}\nreturn {returned} : {', '.join(type for type, _ in results)}\n}}"
    )
    rng, args = np.random.default_rng(0), []
    for type, _ in arguments:
        *shape, element = type.removeprefix("tensor<").removesuffix(">").split("x")
        args.append(rng.integers(0, 9, tuple(map(int, shape))).astype(DTYPES[element]))
    split, whole = program.compile(), program.run_passes("mesh-strip-shardings").compile()
    got, expected = ((r if isinstance(r, tuple) else [r]) for r in (split(*args), whole(*args)))
    for a, b in zip(got, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-5)
    return program.report()


def ops(report):
    return [collective.op.removeprefix("mesh.") for collective in report.collectives]


def test_a_long_stride_moves_only_what_it_picks():
    f = mi.jit(lambda t: t[:: 2**25], mesh=Mesh(3), in_specs=P(0), out_specs=P(0))
    assert f.trace(mi.ShapedArray((2**26 + 70,), np.int8)).report().bytes_per_device <= 2


def test_a_constant_piece_does_not_move():
    def append_zeros(x):
        return np.concatenate([np.zeros((396, 3), np.float32), x])

    assert planned(append_zeros, P(), P("x"), normal(1, 3)).bytes_per_device == 0


def test_an_update_works_on_its_updates_and_its_table():
    table, rows = "tensor<8192x64xf32>", "tensor<256x64xf32>"
    report = planned_ir(
        [(table, [[0]]), (rows, [[0]]), ("tensor<256xi32>", [[0]])],
        [(table, [[0]])],
        "%r0 = mesh.update %a0[%a2] with %a1 indexed_dims = [0] index_dims = [0] follows = [-1, 1]"
        f" reduction = <sum> : ({table}, {rows}, tensor<256xi32>) -> {table}",
    )
    assert report.flops_per_device + report.other_flops_per_device <= 150_000
    assert report.bytes_per_device == 3 * 64 * (64 + 1) * 4


def test_grouped_queries_share_their_keys_within_part_of_an_axis():
    def attend(q, k, v):
        q, k, v = q.reshape(128, 2, 4, 16), k.reshape(128, 2, 16), v.reshape(128, 2, 16)
        scores = np.exp(np.einsum("sgrd,tgd->grst", q, k) / 16)
        weights = scores / scores.sum(-1, keepdims=True)
        return np.einsum("grst,tgd->sgrd", weights, v).reshape(128, 128)

    columns = P(None, "x")
    args = normal(128, 128), normal(128, 32), normal(128, 32)
    assert planned(attend, columns, columns, *args).bytes_per_device == 8192


def test_a_result_never_names_part_of_an_axis():
    def heads(k):
        return np.tanh(k.reshape(64, 2, 16)).reshape(64, 32), k.reshape(64, 2, 16) + 1

    f = mi.jit(heads, mesh=X4, in_specs=P(None, "x"))
    assert [result.mesh for result in f(normal(64, 32))] == [X4, X4]
    assert mi.check(f, normal(64, 32)) < 1e-6


def test_a_scan_gathers_totals():
    type = "tensor<8x4096xi32>"
    body = f"%r0 = mesh.scan %a0 dim = 1 reduction = <sum> : {type}"
    assert planned_ir([(type, [[], [0]])], [(type, [[], [0]])], body).bytes_per_device == 96


def test_top_k_gathers_candidates():
    type, values, indices = "tensor<16x4096xf32>", "tensor<16x8xf32>", "tensor<16x8xi32>"
    body = f"%r0, %r1 = mesh.top_k %a0 dim = 1 : ({type}) -> ({values}, {indices})"
    report = planned_ir([(type, [[], [0]])], [(values, [[]]), (indices, [[]])], body)
    assert report.bytes_per_device == 3072


@pytest.mark.parametrize(
    ("attributes", "size", "rows"),
    [
        ("low = [1, 1] high = [1, 1]", 64, 2),
        ("strides = [2, 2] low = [1, 1] high = [0, 0]", 32, 1),
        ("low = [2, 2] high = [1, 1] input_dilations = [2, 2]", 128, 1),
    ],
)
def test_a_convolution_exchanges_halos(attributes, size, rows):
    image, kernel = "tensor<1x64x64x8xf32>", "tensor<3x3x8x8xf32>"
    result = f"tensor<1x{size}x{size}x8xf32>"
    body = (
        "%r0 = mesh.convolution %a0, %a1 input_dims = [0, 3, 1, 2] kernel_dims = [3, 2, 0, 1]"
        f" result_dims = [0, 3, 1, 2] {attributes} : ({image}, {kernel}) -> {result}"
    )
    report = planned_ir([(image, [[], [0]]), (kernel, [[]])], [(result, [[], [0]])], body)
    assert (ops(report), report.bytes_per_device) == (["permute"] * rows, rows * 64 * 8 * 4)


def test_the_gradient_of_a_kernel_exchanges_halos_and_is_reduced():
    image, kernel = "tensor<1x64x64x8xf32>", "tensor<3x3x8x8xf32>"
    body = (
        "%r0 = mesh.convolution %a0, %a1 input_dims = [3, 0, 1, 2] kernel_dims = [3, 0, 1, 2]"
        f" result_dims = [2, 3, 0, 1] low = [1, 1] high = [1, 1] : ({image}, {image}) -> {kernel}"
    )
    report = planned_ir([(image, [[], [0]])] * 2, [(kernel, [[]])], body)
    assert ops(report) == ["permute", "permute", "all_reduce"]


def test_small_reductions_are_combined():
    def norms(gradients):
        return [np.sqrt((g * g).sum()) for g in gradients]

    gradients = [normal(8 + i, 5) for i in range(24)]
    assert ops(planned(norms, P("x"), P(), gradients)) == ["all_reduce"]


def test_small_gathers_are_combined():
    specs = (P("x"), P(None, "x"), P(None, "x"))
    args = normal(8), normal(3, 4, 2), normal(1, 7)
    assert ops(planned(lambda *a: a, specs, P(), *args)) == ["all_gather"]


def test_coprime_axes_trade_places_without_a_detour():
    mesh = Mesh((2, 3), ("x", "y"))
    report = planned(lambda a: a, P("x", "y"), P(None, "x", "y"), normal(36, 36, 36), mesh=mesh)
    assert report.bytes_per_device == 31_104


def test_a_lookup_with_a_fill_leaves_its_table_split():
    table, ids, rows = "tensor<8192x64xf32>", "tensor<16xi32>", "tensor<16x64xf32>"
    body = (
        "%r0 = mesh.lookup %a0[%a1] indexed_dims = [0] index_dims = [0] follows = [-1, 1]"
        f" fill(7.0 : f32) : ({table}, {ids}) -> {rows}"
    )
    report = planned_ir([(table, [[0]]), (ids, [[]])], [(rows, [[]])], body)
    assert (ops(report), report.bytes_per_device) == (["all_reduce"], 6 * 16 * 64)


def test_a_table_of_8_bit_floats_stays_split():
    table = normal(601, 4).astype(ml_dtypes.float8_e4m3fn)
    table[0] = np.nan, -0.0, -448, 448
    f = mi.jit(lambda t, i: t[i], mesh=X4, in_specs=(P("x"), P()), out_specs=P())
    ids = np.array([0, 600, 300])
    assert ops(f.trace(table, ids).report()) == ["all_reduce"]
    assert np.asarray(f(table, ids)).tobytes() == table[ids].tobytes()


def test_distant_offsets_do_not_share_a_halo():
    whole, part = "tensor<4096xf32>", "tensor<64xf32>"
    offsets = ", ".join(f"array<i64: {offset}>" for offset in (0, 4000, 1))
    body = (
        f"%r0, %r1, %r2 = mesh.shifted_slices %a0 offsets = [{offsets}]"
        f" : ({whole}) -> ({part}, {part}, {part})"
    )
    report = planned_ir([(whole, [[0]])], [(part, [[0]])] * 3, body)
    assert report.bytes_per_device <= 4 * 3 * (17 + 16)


FAR = 2**30
SPARSE = f"strides = [{FAR}] low = [{FAR - 3}] high = [{FAR}]"


@pytest.mark.parametrize(
    ("op", "size"),
    [
        (f"reduce_window %a0 reduction = <sum> window = [2] {SPARSE} : (IN) -> OUT", 3),
        (
            f"reduce_window %a0 reduction = <sum> window = [2] high = [{FAR}]"
            f" window_dilations = [{FAR}] : (IN) -> OUT",
            12,
        ),
        (f"window_gradient %a0, %a1 reduction = <max> window = [2] {SPARSE} : (IN, W) -> OUT", 12),
    ],
)
def test_a_window_takes_no_memory_for_its_stride_or_padding(op, size):
    types = {"IN": "tensor<12xf32>", "W": "tensor<3xf32>", "OUT": f"tensor<{size}xf32>"}
    body = "%r0 = mesh." + re.sub("IN|W|OUT", lambda name: types[name[0]], op)
    report = planned_ir([(types["IN"], [[0]]), (types["W"], [[0]])], [(types["OUT"], [[0]])], body)
    assert report.peak_bytes < 1000


def test_collectives_are_combined_in_a_branch_that_only_some_groups_take():
    def halves(a):
        return mi.psum(a.sum(0), "y") * mi.psum(a.min(0), "y")

    @mi.shard_map(in_specs=P(("x", "y")), out_specs=P("x"))
    def region(a):
        return mi.cond(mi.axis_index("x") == 0, halves, lambda a: mi.psum(a[0], "y"), a)

    a = normal(12, 2)
    report = planned(region, P(("x", "y")), P("x"), a, mesh=Mesh((2, 3), ("x", "y")))
    assert ops(report) == ["all_reduce"] * 2


def test_devices_that_meet_from_different_branches_are_left_as_written():
    def total(name, of):
        return f"%{name} = mesh.all_reduce %{of} on @m mesh_axes = [0] : !t -> !t"

    program = mi.Program.parse(f"""
        !t = tensor<1xi64>
        mesh.cluster @m(shape = 2)
        func.func @main(%x: !t, %y: !t, %first: i1) -> (!t, !t) {{
          %r:2 = scf.if %first -> (!t, !t) {{
            {total("a", "x")} {total("b", "y")}
            scf.yield %a, %b : !t, !t
          }} else {{
            {total("a", "x")} {total("b", "a")}
            scf.yield %a, %b : !t, !t
          }}
          return %r#0, %r#1 : !t, !t
        }}""").partition()
    results = program.compile().per_device([[1], [2]], [[10], [20]], [True, False])
    np.testing.assert_array_equal(results, [[[3], [3]], [[13], [13]]])


def test_whole_tiles_are_packed_where_they_are():
    plain, tiled = "tensor<18x8xf32>", "tensor<2x9x2x4xf32>"
    layout = "outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [2, 4]"
    body = f"""
        %e = tensor.empty() : {tiled}
        %r0 = linalg.pack %a0 {layout} into %e : {plain} -> {tiled}
        %r1 = linalg.unpack %r0 {layout} into %a0 : {tiled} -> {plain}"""
    results = [(tiled, [[], [0]]), (plain, [[0]])]
    assert not planned_ir([(plain, [[0]])], results, body, devices=3).collectives


def test_a_maximum_that_ignores_nan_is_split():
    program = mi.Program.parse("""
        mesh.cluster @m(shape = 3)
        func.func @main(%a: tensor<3x100xf32> {mesh.sharding = #mesh.shard<@m, [[], [0]]>},
                        %init: tensor<3xf32>)
            -> (tensor<3xf32> {mesh.sharding = #mesh.shard<@m, [[]]>}) {
          %0 = linalg.reduce { arith.maxnumf } ins(%a : tensor<3x100xf32>)
              outs(%init : tensor<3xf32>) dimensions = [1]
          return %0 : tensor<3xf32>
        }""")
    a = np.full((3, 100), np.nan, np.float32)
    a[0, 70], a[1] = -5, np.arange(100)
    assert ops(program.report()) == ["all_reduce"]
    np.testing.assert_array_equal(program.compile()(a, a[2, :3].copy()), [-5, 99, np.nan])


def test_a_split_that_moves_nothing_more_is_taken():
    f = mi.jit(
        lambda x, w, c: mi.constrain(x @ w + c, P(None, "model")),
        mesh=Mesh((2, 4), ("data", "model")),
        in_specs=(P("data"), None, None),
    )
    report = f.trace(f32(1024, 32), f32(32, 32), f32(1024, 32)).report()
    assert (report.bytes_per_device, report.flops_per_device) == (16_384, 2 * 1024 * 32 * 32 // 8)


def test_a_stack_stays_split_around_loops_that_read_and_write_slices():
    def there_and_back(h, stack):
        h, inputs = mi.scan(lambda h, w: (np.tanh(h @ w), h), h, stack)
        return mi.scan(lambda g, each: (g @ each[0].T, each[1].T @ g), h, (stack, inputs))[1]

    args = normal(64, 16) / 4, normal(6, 16, 16) / 4
    report = planned(there_and_back, (P("x"), P(None, "x")), P(None, "x"), *args)
    moves = sorted((c.op.removeprefix("mesh."), c.trips) for c in report.collectives)
    assert moves == [("all_gather", 6), ("all_gather", 6), ("reduce_scatter", 6)]


def test_a_stack_stays_split_around_loops_that_are_unrolled():
    def layers(h, stack):
        gradient = []
        for i, w in enumerate(stack):
            before, h = h, np.tanh(h @ w)
            gradient.append(np.pad((before.T @ h)[None], ((i, 3 - i), (0, 0), (0, 0))))
        return sum(gradient[1:], gradient[0])

    args = normal(768, 128), normal(4, 128, 128) / 8
    report = planned(layers, (P("x"), P(None, "x")), P(None, "x"), *args)
    assert ops(report) == ["all_gather", "reduce_scatter"] * 4


@pytest.mark.parametrize(("barrier", "gathers"), [("mesh.barrier %a1", 2), (None, 1)])
def test_a_weight_is_gathered_again_after_a_barrier(barrier, gathers):
    rows, weight = "tensor<256x16xf32>", "tensor<16x16xf32>"
    types = f"contracting = [1] x [0] : ({rows}, {weight}, {rows}) -> {rows}"
    again = f"{barrier} : {weight}" if barrier else f"tensor.cast %a1 : {weight} to {weight}"
    body = f"""
        %h = mesh.matmul %a0, %a1, %a0 {types}
        %again = {again}
        %r0 = mesh.matmul %h, %again, %h {types}"""
    report = planned_ir([(rows, [[0]]), (weight, [[0]])], [(rows, [[0]])], body)
    assert ops(report) == ["all_gather"] * gathers
