"""Programs in upstream's shard dialect and in TOSA."""

import numpy as np
import pytest

import meshir as mi
from meshir._cli import run as _run

TOSA = """shard.grid @g(shape = 3)
ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64>
func.func @main(%x: tensor<Bx4x4x2xf32>, %w: tensor<3x2x2x2xf32>, %b: tensor<3xf32>)
    -> tensor<Bx3x3x1xf32> {
  %rows = shard.sharding @g split_axes = [[0]] : !shard.sharding
  %split = shard.shard %x to %rows : tensor<Bx4x4x2xf32>
  %z = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %0 = tosa.conv2d %split, %w, %b, %z, %z {acc_type = f32, dilation = array<i64: 1, 1>,
      pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>}
      : (tensor<Bx4x4x2xf32>, tensor<3x2x2x2xf32>, tensor<3xf32>, tensor<1xf32>, tensor<1xf32>)
      -> tensor<Bx3x3x3xf32>
  %1 = tosa.tanh %0 : (tensor<Bx3x3x3xf32>) -> tensor<Bx3x3x3xf32>
  %2 = tosa.add %0, %1 : (tensor<Bx3x3x3xf32>, tensor<Bx3x3x3xf32>) -> tensor<Bx3x3x3xf32>
  %3 = tosa.reduce_sum %2 {axis = 3 : i32} : (tensor<Bx3x3x3xf32>) -> tensor<Bx3x3x1xf32>
  return %3 : tensor<Bx3x3x1xf32>
}"""


@pytest.mark.parametrize("batch", ["5", "?"])
def test_tosa_is_lowered_split_and_run(batch, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.mlir").write_text(TOSA.replace("B", batch))
    generator = np.random.default_rng(0)
    x, w, b = (generator.random(s, np.float32) for s in [(5, 4, 4, 2), (3, 2, 2, 2), (3,)])
    for name, array in zip("xwb", (x, w, b), strict=True):
        np.save(name, array)
    flags = ["p.mlir", "--input", "x.npy", "w.npy", "b.npy", "--output", "y.npy", "--report"]
    assert _run.main(flags) == 1 and "--mesh-from-upstream" in capsys.readouterr().err
    assert _run.main([*flags, "--mesh-from-upstream", "--check", "--json"]) == 0
    assert '"collectives": []' in capsys.readouterr().out
    windows = np.lib.stride_tricks.sliding_window_view(x, (2, 2), (1, 2))
    h = np.einsum("nhwcij,oijc->nhwo", windows, w) + b
    np.testing.assert_allclose(np.load("y.npy"), (h + np.tanh(h)).sum(3, keepdims=True), 1e-5)


def test_the_error_names_the_flag():
    text = """func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
      %0 = tosa.abs %x : (tensor<3xf32>) -> tensor<3xf32>
      return %0 : tensor<3xf32>
    }"""
    with pytest.raises(mi.ProgramError, match=r":2:.*'tosa.abs'.*--mesh-from-upstream"):
        mi.Program.parse(text).compile()
    custom = 'tosa.custom %x {operator_name = "a", domain_name = "b", implementation_attrs = ""}'
    with pytest.raises(mi.ProgramError, match=r":2:.*tosa.custom"):
        mi.Program.parse(text.replace("tosa.abs %x", custom)).run_passes("mesh-from-upstream")


def run_per_device(body, result, x):
    element = "f32" if x.dtype == np.float32 else "i32"
    text = f"""shard.grid @g(shape = 2x3)
    func.func @main(%x: tensor<6xE>) -> {result} {{
      {body}
      return %r : {result}
    }}""".replace("E", element)
    return mi.Program.parse(text).run_passes("mesh-from-upstream").compile().per_device(x)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize(
    ("op", "size", "reference"),
    [
        ("all_reduce % reduction = max", 6, lambda x: x.max(1, keepdims=True).repeat(3, 1)),
        ("all_reduce % reduction = average", 6, lambda x: x.mean(1, keepdims=True).repeat(3, 1)),
        ("reduce_scatter % scatter_axis = 0", 2, lambda x: x.sum(1)),
        ("all_gather % gather_axis = 0", 18, lambda x: x.reshape(2, 1, 18).repeat(3, 1)),
        ("shift % shift_axis = 1 offset = 1 rotate", 6, lambda x: np.roll(x, 1, 1)),
        (
            "all_to_all % split_axis = 0 concat_axis = 0",
            6,
            lambda x: x.reshape(2, 3, 3, 2).swapaxes(1, 2),
        ),
    ],
)
def test_collectives_keep_their_meaning(op, size, reference, dtype):
    x = (3 * np.random.default_rng(0).integers(-9, 9, (6, 6))).astype(dtype)
    result = f"tensor<{size}xE>"
    body = f"%r = shard.{op.replace('%', '%x on @g grid_axes = [1]')} : tensor<6xE> -> {result}"
    expected = reference(x.reshape(2, 3, 6)).reshape(6, size)
    np.testing.assert_array_equal(run_per_device(body, result, x), expected)


@pytest.mark.parametrize(
    ("axis", "down", "up"),
    [
        (0, [-1, -1, -1, 0, 1, 2], [3, 4, 5, -1, -1, -1]),
        (1, [-1, 0, 1, -1, 3, 4], [1, 2, -1, 4, 5, -1]),
    ],
)
def test_neighbors(axis, down, up):
    body = f"""%at:2 = shard.process_multi_index on @g : index, index
    %n:2 = shard.neighbors_linear_indices on @g[%at#0, %at#1] split_axes = [{axis}] : index, index
    %r = tensor.from_elements %n#0, %n#1 : tensor<2xindex>"""
    result = run_per_device(body, "tensor<2xindex>", np.zeros((6, 6), np.float32))
    assert result.T.tolist() == [down, up]
