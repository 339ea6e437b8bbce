"""Split constants become arguments, and calls still take only the program's own."""

import numpy as np
import pytest

import meshir as mi
from meshir._cli import run as _run

W = np.arange(14, dtype=np.float32).reshape(7, 2)
X = np.ones_like(W)
RESOURCE = f'{{-# dialect_resources: {{ builtin: {{ w: "0x04000000{W.tobytes().hex()}" }} }} #-}}'
ANNOTATED = """!T = tensor<7x2xf32>
mesh.cluster @m(shape = 3x1)
func.func private @shift(%x: !T) -> !T {
  %w = arith.constant VALUE : !T
  %s = mesh.shard %w to <@m, [[0], [1]]> : !T
  %r = arith.addf %x, %s : !T
  return %r : !T
}
func.func @main(%x: !T) -> !T {
  %once = call @shift(%x) : (!T) -> !T
  %r = call @shift(%once) : (!T) -> !T
  return %r : !T
}
"""


def lift(text):
    return mi.Program.parse(text).run_passes("mesh-lift-constants")


@pytest.mark.parametrize(
    "text",
    [
        ANNOTATED.replace("VALUE", f"dense<{W.tolist()}>"),
        ANNOTATED.replace("VALUE", "dense_resource<w>") + RESOURCE,
    ],
)
def test_no_device_holds_the_whole_constant(text, tmp_path, capsys):
    program = lift(text).partition()
    types = {str(value.type) for op in program.walk() for value in op.results}
    assert types == {"tensor<3x2xf32>"}
    assert list(program.constants()) == [1]
    np.testing.assert_array_equal(program.constants()[1], W)
    np.testing.assert_array_equal(program.compile()(X), X + 2 * W)

    lift(text).save(tmp_path / "p.mlirbc")
    np.save(tmp_path / "x", X)
    assert (
        _run.main([str(tmp_path / "p.mlirbc"), "--input", str(tmp_path / "x.npy"), "--check"]) == 0
    )
    assert str(X + 2 * W) in capsys.readouterr().out


def test_propagation_says_which_constants_are_split():
    mask = W % 3 == 0
    text = f"""!T = tensor<7x2xf32>
    mesh.cluster @m(shape = 3)
    func.func @main(%x: !T {{mesh.sharding = #mesh.shard<@m, [[0]]>}}) -> (!T, tensor<2xi8>) {{
      %mask = arith.constant dense<{str(mask.tolist()).lower()}> : tensor<7x2xi1>
      %splat = arith.constant dense<5.0> : !T
      %whole = arith.constant dense<[1, 2]> : tensor<2xi8>
      %r = arith.select %mask, %x, %splat : tensor<7x2xi1>, !T
      return %r, %whole : !T, tensor<2xi8>
    }}"""
    assert lift(text).constants() == {}
    program = mi.Program.parse(text).run_passes("mesh-propagate,mesh-lift-constants")
    assert {i: value.tolist() for i, value in program.constants().items()} == {1: mask.tolist()}
    np.testing.assert_array_equal(program.compile()(X)[0], np.where(mask, X, 5))


def test_a_resource_without_data_is_an_error():
    with pytest.raises(mi.ProgramError, match="the data of argument 1 is missing"):
        lift(ANNOTATED.replace("VALUE", "dense_resource<w>")).compile()
