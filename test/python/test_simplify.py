"""Rewrites keep values: the functions of their lit tests are run before and after."""

from pathlib import Path

import numpy as np
import pytest

import meshir as mi
from meshir._ir.types import dtype_of, shape_of
from meshir.mlir import ir

LIT_TESTS = Path(__file__).parents[1] / "Simplify"
DEVICES = 6


def run(program, function):
    """`Program.compile` would simplify first."""
    rng = np.random.default_rng(0)
    args = [
        rng.integers(-9, 9, (DEVICES, *shape_of(type))).astype(dtype_of(type))
        * bool(shape_of(type))
        for type in function.type.inputs
    ]
    results = mi.Executable(program.module, function.name.value).per_device(*args)
    return results if isinstance(results, tuple) else (results,)


def functions_of(program):
    return [op.opview for op in program.walk() if op.name == "func.func"]


def assert_same_values(before, after):
    for function in functions_of(before):
        for old, new in zip(run(before, function), run(after, function), strict=True):
            np.testing.assert_array_equal(new, old, function.name.value, strict=True)


@pytest.mark.parametrize(
    ("name", "passes", "shape"),
    [
        ("collectives", "mesh-simplify", None),
        ("reductions", "mesh-simplify", None),
        ("unit-dims", "mesh-simplify", None),
        ("canonicalize", "canonicalize", "3,1,1,2"),
        ("lower-process-index", "mesh-lower-process-index", "2,1,3"),
    ],
)
def test_lit_cases(name, passes, shape):
    program = mi.Program.parse((LIT_TESTS / f"{name}.mlir").read_text().split("// -----")[0])
    with program.module.context:
        for function in functions_of(program):
            if "mesh.manual" in str(function) or "@one" in str(function):
                function.operation.erase()
            else:
                function.attributes["mesh.per_device"] = ir.FlatSymbolRefAttr.get("m")
    versions = program, program.run_passes(passes)
    if shape:
        versions = [p.run_passes(f"mesh-bind-shape{{mesh=m shape={shape}}}") for p in versions]
    assert_same_values(*versions)


INTEGER_OPS = {
    "addi": "sum",
    "subi": "sum",
    "muli": "product",
    "maxsi": "max",
    "minsi": "min",
    "maxui": "umax",
    "minui": "umin",
    "andi": "bitwise_and",
    "ori": "bitwise_or",
    "xori": "bitwise_xor",
}


@pytest.mark.parametrize("op", INTEGER_OPS)
def test_two_reductions_merge_only_through_the_matching_op(op):
    kinds, type = sorted(set(INTEGER_OPS.values())), "tensor<7xi8>"
    functions = [
        f"""func.func @{kind}(%x: {type}, %y: {type}) -> {type} {{
          %a = mesh.all_reduce %x on @m mesh_axes = [1] reduction = <{kind}> : {type} -> {type}
          %b = mesh.all_reduce %y on @m mesh_axes = [1] reduction = <{kind}> : {type} -> {type}
          %r = arith.{op} %a, %b : {type}
          return %r : {type}
        }}"""
        for kind in kinds
    ]
    before = mi.Program.parse("\n".join(["mesh.cluster @m(shape = 2x3)", *functions]))
    after = before.run_passes("mesh-simplify")
    merged = [f.name.value for f in functions_of(after) if str(f).count("all_reduce") == 1]
    assert merged == [INTEGER_OPS[op]]
    assert_same_values(before, after)


@pytest.mark.parametrize("size", [5, 7, 10, 13, 101])
@pytest.mark.parametrize("spec", [mi.P(1), mi.P((1, 0)), mi.P((0, 2, 1)), mi.P(0, 1)])
def test_an_uneven_slice_gives_each_device_its_block(size, spec):
    x = np.arange(size * size, dtype=np.float32).reshape(size, size)
    f = mi.jit(lambda x: x, mesh=mi.Mesh((2, 3, 1)), in_specs=mi.P(), out_specs=spec)
    np.testing.assert_array_equal(f(x), x)


def test_an_uneven_slice_does_not_copy_the_whole():
    f = mi.jit(lambda x: x, mesh=mi.Mesh(16), in_specs=mi.P(), out_specs=mi.P(None, 0))
    assert f.trace(mi.ShapedArray((99, 8191), np.int8)).report().peak_bytes < 1.3 * 99 * 8191
