"""The jax backend computes what NumPy and the threads backend do.

MESHIR_EXAMPLES sets how many random programs are tried.
"""

import os
import random
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import collective_cases
import meshir as mi
import test_partition_ops
from collective_cases import DTYPES, per_device, tensor
from meshir._runtime.blocks import _poisoned_padding
from random_annotations import shard_signature_at_random
from random_generics import RandomGeneric
from random_programs import RandomProgram
from tensor_op_cases import CASES

pytest.importorskip("jax")

EXAMPLES = int(os.environ.get("MESHIR_EXAMPLES", 100))
SMALL_MESHES = [(2,), (3,), (2, 3), (3, 1), (2, 2, 2)]


def as_list(results):
    return [np.asarray(x) for x in (results if isinstance(results, tuple) else [results])]


@pytest.mark.parametrize(
    ("element", "axes"), [("f32", [2, 0]), ("i1", [0]), ("i8", [2]), ("f16", [2]), ("i64", [1])]
)
def test_collectives(element, axes):
    collective_cases.check_all((2, 1, 3), [axes], element, backend="jax")


def test_collectives_of_empty_tensors_of_dynamic_size():
    collective_cases.check_all((2, 3), [[1]], "bf16", middle=0, dynamic=True, backend="jax")


@pytest.mark.parametrize("element", ["f16", "bf16", "f64"])
def test_reductions_of_special_floats(element):
    x = np.array([[np.nan, 0.0, 2048], [1, -0.0, 1], [2, 0.0, -2048]], DTYPES[element])
    type, kinds = tensor([3], element), ["max", "min", "maxnum", "minnum", "sum"]
    op = "mesh.all_reduce %x on @m mesh_axes = [0]"
    lines = [f"%{kind} = {op} reduction = <{kind}> : {type} -> {type}" for kind in kinds]
    types = ", ".join([type] * len(kinds))
    body = "\n".join([*lines, f"return %{', %'.join(kinds)} : {types}"])
    for order in (x, x[::-1]):
        results = per_device(3, f"(%x: {type}) -> ({types})", body, "jax")(order)
        shown = [str(result[0].astype(float).tolist()) for result in results]
        assert shown == [
            "[nan, 0.0, 2048.0]",
            "[nan, -0.0, -2048.0]",
            "[2.0, 0.0, 2048.0]",
            "[1.0, -0.0, -2048.0]",
            "[nan, 0.0, 1.0]",
        ]


def check_against_threads(element, values, lines, **tolerance):
    """Each line uses %a and %b, which hold every pair of `values`, and ends in its type."""
    a, b = (x.reshape(1, -1) for x in np.meshgrid(values, values))
    shape = f"tensor<{a.size}x"
    texts = [line.replace("<", shape).replace("T", f"{shape}{element}>") for line in lines]
    names = [f"%{i}:2" if "extended" in line else f"%{i}" for i, line in enumerate(texts)]
    ops = [f"{name} = {text.split(' => ')[0]}" for name, text in zip(names, texts, strict=True)]
    types = ", ".join(text.split()[-1] for text in texts)
    body = "\n".join([*ops, f"return {', '.join(names).replace(':2', '#1')} : {types}"])
    signature = f"(%a: {shape}{element}>, %b: {shape}{element}>) -> ({types})"
    ours, theirs = (per_device(1, signature, body, backend)(a, b) for backend in ("jax", "threads"))
    for line, actual, expected in zip(lines, ours, theirs, strict=True):
        if tolerance:
            actual, expected = actual.astype(float), expected.astype(float)
            np.testing.assert_allclose(actual, expected, err_msg=line, **tolerance)
        else:
            np.testing.assert_array_equal(actual, expected, line, strict=True)


@pytest.mark.parametrize("element", ["i1", "i8", "i64"])
def test_arithmetic_on_integers(element):
    binary = "addi subi muli divsi divui remsi remui floordivsi ceildivsi ceildivui andi ori xori "
    binary += "maxsi maxui minsi minui shli shrsi shrui mulsi_extended mului_extended"
    lines = [f"arith.{name} %a, %b : T" for name in binary.split()]
    lines += [f"math.{name} %a : T" for name in ("absi", "ctlz", "cttz", "ctpop")]
    lines += ["math.ipowi %a, %b : T", "arith.addui_extended %a, %b : T, <i1>"]
    for predicate in ["eq", "ne", *(s + o for s in "su" for o in ("lt", "le", "gt", "ge"))]:
        lines.append(f"arith.cmpi {predicate}, %a, %b : T => <i1>")
    lines += [f"arith.{name} %a : T to <f32>" for name in ("sitofp", "uitofp")]
    lines += [f"arith.{name} %a : T to <index>" for name in ("index_cast", "index_castui")]
    values = np.array([False, True])
    if element != "i1":
        lines.append("arith.trunci %a : T to <i1>")
        limits = np.iinfo(DTYPES[element])
        values = np.array([limits.min, -7, -1, 0, 1, 2, 7, 65, limits.max], limits.dtype)
    check_against_threads(element, values, lines)


@pytest.mark.parametrize(
    ("element", "dtype"),
    [("f64", np.float64), ("f8E4M3FN", ml_dtypes.float8_e4m3fn)],
)
def test_arithmetic_on_floats(element, dtype):
    binary = ["addf", "subf", "mulf", "divf", "remf", "maximumf", "minimumf", "maxnumf", "minnumf"]
    unary = "absf acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 "
    unary += "floor log log10 log1p log2 round roundeven rsqrt sin sinh sqrt tan tanh trunc"
    lines = [f"arith.{name} %a, %b : T" for name in binary]
    lines += [f"math.{name} %a : T" for name in unary.split()]
    lines += [f"math.{name} %a, %b : T" for name in ("atan2", "copysign", "powf")]
    lines += [f"math.is{name} %a : T => <i1>" for name in ("nan", "inf", "finite", "normal")]
    orders = [s + o for s in "ou" for o in ("eq", "ne", "lt", "le", "gt", "ge")]
    for predicate in ["false", "true", "ord", "uno", *orders]:
        lines.append(f"arith.cmpf {predicate}, %a, %b : T => <i1>")
    values = np.array([np.nan, -np.inf, -2.5, -0.0, 0, 0.5, 1, 8, np.inf]).astype(dtype)
    check_against_threads(
        element, values, lines, rtol=max(float(ml_dtypes.finfo(dtype).eps), 1e-13)
    )


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=EXAMPLES // 12)
@given(data=st.data())
def test_tensor_ops(name, data):
    case = data.draw(CASES[name]())
    compiled = mi.Program.parse(case.function()).compile(backend="jax")
    case.check([x[0] for x in as_list(compiled.per_device(*(x[None] for x in case.inputs)))])


@pytest.mark.parametrize("seed", range(EXAMPLES // 5))
def test_random_programs(seed):
    case = RandomProgram(random.Random(seed), SMALL_MESHES)
    with _poisoned_padding("max"):
        case.assert_matches(case.jit(backend="jax")(*case.args))


@pytest.mark.parametrize("seed", range(EXAMPLES // 12))
def test_reductions_with_any_body(seed):
    case = RandomGeneric(random.Random(seed), SMALL_MESHES)
    with _poisoned_padding("max"):
        result = case.program().compile(backend="jax")(*case.args)
    np.testing.assert_array_equal(result, case.expected(), strict=True)


def random_arguments(program, *leading):
    def draw(type):
        shape = [size if size >= 0 else 4 for size in getattr(type, "shape", [])]
        dtype = DTYPES[str(getattr(type, "element_type", type))]
        return generator.integers(1, 4, [*leading, *shape]).astype(dtype)

    generator = np.random.default_rng(0)
    return list(map(draw, test_partition_ops.find_entry(program).type.inputs))


@pytest.mark.parametrize(
    "name", sorted(test_partition_ops.PROGRAMS.keys() - {"dynamic_sizes_inside"})
)
def test_upstream_ops_split_at_random(name):
    program = mi.Program.parse("mesh.cluster @m(shape = 2x3)\n" + test_partition_ops.PROGRAMS[name])
    shard_signature_at_random(random.Random(name), test_partition_ops.find_entry(program), "@m", 2)
    arguments = random_arguments(program)
    with _poisoned_padding("max"):
        ours, theirs = (program.compile(name, each)(*arguments) for each in ("jax", "threads"))
    for actual, expected in zip(as_list(ours), as_list(theirs), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-5, strict=True)


TEXTS = (Path(__file__).parent / "Inputs/export_ops.mlir").read_text().split("// -----")


@pytest.mark.parametrize("text", TEXTS, ids=lambda text: re.search(r"func @(\w+)", text)[1])
def test_hand_written_functions(text):
    program = mi.Program.parse(text)
    arguments = random_arguments(program, 1)
    ours, theirs = (
        program.compile(None, each).per_device(*arguments) for each in ("jax", "threads")
    )
    for actual, expected in zip(as_list(ours), as_list(theirs), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_a_manual_region():
    def ring(x):
        return mi.psum(x, "y") + mi.ppermute(x, "x", [(0, 1), (1, 0)]) * mi.axis_index("y")

    spec = mi.P("x", "y")
    mapped = mi.shard_map(ring, in_specs=spec, out_specs=spec)
    f = mi.jit(mapped, mesh=mi.Mesh((2, 3), ("x", "y")), backend="jax")
    assert mi.check(f, np.arange(24, dtype=np.uint16).reshape(4, 6)) == 0


def test_narrow_floats_are_rounded_where_the_program_says():
    def rounded(x, w):
        narrow = x.astype(ml_dtypes.bfloat16)
        return narrow.astype(np.float32), narrow @ w

    x, w = np.full((2, 3), 1 + 2**-10, np.float32), np.ones((3, 2), ml_dtypes.bfloat16)
    again, product = mi.jit(rounded, mesh=mi.Mesh(2), in_specs=mi.P(0), backend="jax")(x, w)
    assert (again == 1).all() and (product == 3).all()


def test_a_failed_check_raises_with_its_line():
    def pick(x, ids):
        return mi.fori_loop(0, 2, lambda i, total: total + x[ids + i], np.zeros(5))

    f = mi.jit(pick, mesh=mi.Mesh(3), in_specs=(mi.P(), mi.P(0)), backend="jax")
    message = r"test_pjrt.py:\d+: index 4 is out of bounds for an axis of size 4"
    with pytest.raises(mi.ProgramError, match=message):
        f(np.arange(4.0), np.array([0, 0, 0, 0, 3]))
    with _poisoned_padding("max"):
        assert f(np.arange(4.0), np.array([0, 1, 2, -4, -2])).tolist() == [1, 3, 5, 1, 5]


def test_a_failure_on_one_device_ends_a_loop_on_all():
    spin = per_device(
        3,
        "(%x: tensor<f32>, %fine: i1) -> tensor<f32>",
        """%r = scf.while (%now = %x) : (tensor<f32>) -> tensor<f32> {
          %forever = arith.constant true
          scf.condition(%forever) %now : tensor<f32>
        } do {
        ^bb0(%now: tensor<f32>):
          cf.assert %fine, "a {} stays"
          %sum = mesh.all_reduce %now on @m mesh_axes = [0] : tensor<f32> -> tensor<f32>
          scf.yield %sum : tensor<f32>
        }
        return %r : tensor<f32>""",
        "jax",
    )
    with pytest.raises(mi.ProgramError, match=r"<text>:\d+:\d+: a {} stays"):
        spin(np.ones(3, np.float32), [True, False, True])


def test_roots_and_offsets_are_checked():
    t = "tensor<2xf32>"
    f = per_device(
        "2x2",
        f"(%x: tensor<4xf32>, %at: index, %root: index) -> {t}",
        f"""%part = tensor.extract_slice %x[%at] [2] [1] : tensor<4xf32> to {t}
        %y = mesh.broadcast %part on @m mesh_axes = [1] root = [%root] : ({t}, index) -> {t}
        return %y : {t}""",
        "jax",
    )
    x = np.arange(16, dtype=np.float32).reshape(4, 4)
    assert f(x, [0, 1, 2, 0], [1, 1, 0, 0]).tolist() == [[5, 6]] * 2 + [[10, 11]] * 2
    with pytest.raises(mi.ProgramError, match="a slice from offset 3 is out of bounds"):
        f(x, [0, 0, 3, 0], [0] * 4)
    with pytest.raises(mi.ProgramError, match="root of broadcast has the coordinate -4"):
        f(x, [0] * 4, [0, -4, 0, 0])
