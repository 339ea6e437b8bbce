"""A dynamic batch is bound, and then split."""

import numpy as np
import pytest

import meshir as mi
from meshir._cli import run as _run

HEAD = """!T = tensor<?x4xf32>
mesh.cluster @m(shape = 3)
func.func private @square(%x: !T) -> !T {
  %r = arith.mulf %x, %x : !T
  return %r : !T
}
func.func @main(%x: !T {mesh.sharding = #mesh.shard<@m, [[0]]>}, %w: tensor<4x4xf32>) -> !T {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.dim %x, %c0 : !T
  %empty = tensor.empty(%n) : !T
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !T) -> !T
"""
LOCAL = {
    "matmul": (
        "%r = linalg.matmul ins(%x, %w : !T, tensor<4x4xf32>) outs(%zeros : !T) -> !T",
        lambda x, w: x @ w,
    ),
    "mesh ops": (
        """%p = mesh.matmul %x, %w, %zeros contracting = [1] x [0] : (!T, tensor<4x4xf32>, !T) -> !T
        %r = mesh.shard %p to <@m, [[0]]> : !T""",
        lambda x, w: x @ w,
    ),
    "elementwise": (
        """%is = arith.cmpf ogt, %x, %zeros : !T
        %splat = tensor.splat %zero[%n] : !T
        %r = arith.select %is, %x, %splat : tensor<?x4xi1>, !T""",
        lambda x, w: np.maximum(x, 0),
    ),
    "reshapes and slices": (
        """%e = tensor.expand_shape %x [[0], [1, 2]] output_shape [%n, 2, 2]
            : !T into tensor<?x2x2xf32>
        %s = tensor.extract_slice %e[0, 1, 0] [%n, 1, 2] [1, 1, 1]
            : tensor<?x2x2xf32> to tensor<?x1x2xf32>
        %c = tensor.collapse_shape %s [[0], [1, 2]] : tensor<?x1x2xf32> into tensor<?x2xf32>
        %p = tensor.pad %c low[0, 1] high[0, 0] {
        ^bb0(%i: index, %j: index):
          tensor.yield %zero : f32
        } : tensor<?x2xf32> to tensor<?x3xf32>
        %first = tensor.extract_slice %x[0, 0] [%n, 1] [1, 1] : !T to tensor<?x1xf32>
        %j = tensor.concat dim(1) %p, %first : (tensor<?x3xf32>, tensor<?x1xf32>) -> !T
        %r = tensor.insert_slice %first into %j[0, 0] [%n, 1] [1, 1] : tensor<?x1xf32> into !T""",
        lambda x, w: x[:, [0, 2, 3, 0]],
    ),
    "calls in a loop": (
        """%r = scf.for %i = %c0 to %c2 step %c1 iter_args(%v = %x) -> !T {
          %is = arith.cmpi eq, %i, %c0 : index
          %next = scf.if %is -> !T {
            %s = func.call @square(%v) : (!T) -> !T
            scf.yield %s : !T
          } else {
            %s = arith.addf %v, %x : !T
            scf.yield %s : !T
          }
          scf.yield %next : !T
        }""",
        lambda x, w: x * x + x,
    ),
    "while": (
        """%k, %r = scf.while (%i = %c0, %v = %x) : (index, !T) -> (index, !T) {
          %more = arith.cmpi slt, %i, %c2 : index
          scf.condition(%more) %i, %v : index, !T
        } do {
        ^bb0(%i: index, %v: !T):
          %next = arith.addi %i, %c1 : index
          %s = func.call @square(%v) : (!T) -> !T
          scf.yield %next, %s : index, !T
        }""",
        lambda x, w: x**4,
    ),
}


def source(body):
    return f"{HEAD}{body}\nreturn %r : !T\n}}"


def bind(body, options):
    return mi.Program.parse(source(body)).run_passes(f"mesh-bind-shape{{{options}}}")


def inputs(batch):
    generator = np.random.default_rng(0)
    return [generator.integers(-4, 5, (rows, 4)).astype(np.float32) for rows in (batch, 4)]


@pytest.mark.parametrize("batch", [1, 7])
@pytest.mark.parametrize("name", LOCAL)
def test_static_sizes_reach_every_op(name, batch):
    body, reference = LOCAL[name]
    program = bind(body, f"argument=0 shape={batch},4")
    assert "?" not in str(program).split("@main")[1]
    assert program.report().bytes_per_device == 0
    np.testing.assert_array_equal(program.compile()(*inputs(batch)), reference(*inputs(batch)))


def test_sizes_cross_a_manual_region():
    body = """%r = mesh.manual on @m manual_axes = [0] in_shardings = [<@m, [[0]]>]
        out_shardings = [<@m, [[0]]>] (%block: !T = %x) {
      %s = func.call @square(%block) : (!T) -> !T
      mesh.yield %s : !T
    } : (!T) -> !T"""
    program = bind(body, "argument=0 shape=6,4")
    assert "?" not in str(program) and "tensor<2x4xf32>" in str(program)
    x, w = inputs(6)
    np.testing.assert_array_equal(program.compile()(x, w), x * x)
    with pytest.raises(mi.ProgramError, match=r"mesh\.manual.* 7"):
        bind(body, "argument=0 shape=7,4")


def test_a_carry_that_grows_stays_dynamic():
    body = """%r, %same = scf.for %i = %c0 to %c2 step %c1 iter_args(%v = %x, %u = %x) -> (!T, !T) {
      %more = tensor.concat dim(0) %v, %u : (!T, !T) -> !T
      %twice = arith.addf %u, %u : !T
      scf.yield %more, %twice : !T, !T
    }"""
    program = bind(body, "argument=0 shape=5,?")
    assert "-> (tensor<?x4xf32>, tensor<5x4xf32>)" in str(program)
    x, w = inputs(5)
    np.testing.assert_array_equal(program.compile()(x, w), np.concatenate([x, x, 2 * x]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("argument=2 shape=5,4", "@main has 2 arguments"),
        ("argument=0 shape=5", "a size for each of its 2 dimensions"),
        ("argument=0 shape=5,3", "dimension 1 has size 4"),
        ("argument=0 shape=-5,4", "non-negative integer"),
        ("argument=0 shape=4000000000000000000,4", "overflows"),
        ("argument=0 shape=5,4 mesh=m", "not both"),
        ("argument=0 shape=5,4 function=other", "no function @other"),
        ("argument=0 shape=5,4 function=square", "bind its caller"),
        ("argument=0 shape=5,4", r"needs 'tensor<.x4xf32>', but gets"),
    ],
)
def test_bad_bindings(options, message):
    body = """%any = tensor.cast %w : tensor<4x4xf32> to !T
    %s = call @square(%x) : (!T) -> !T
    %r = arith.addf %s, %any : !T"""
    with pytest.raises(mi.ProgramError, match=message):
        bind(body, options)


def test_mesh_run_takes_sizes_from_its_inputs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.mlir").write_text(source(LOCAL["matmul"][0]))
    x, w = inputs(7)
    np.save("x", x)
    np.save("w", w)
    assert _run.main(["p.mlir", "--input", "x.npy", "w.npy", "--output", "y.npy", "--check"]) == 0
    np.testing.assert_array_equal(np.load("y.npy"), x @ w)
    assert _run.main(["p.mlir"]) == 1 and "--input" in capsys.readouterr().err
