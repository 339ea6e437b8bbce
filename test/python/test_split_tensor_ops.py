"""Each tensor op of the dialect gives NumPy's result however it is split."""

import os
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import meshir as mi
from meshir._runtime.blocks import _poisoned_padding
from meshir.mlir import ir
from random_programs import deal_axes
from tensor_op_cases import CASES

MESHES = [(3,), (2,), (4,), (2, 3), (3, 1), (2, 2, 2)]
EXAMPLES = int(os.environ.get("MESHIR_EXAMPLES", 100))


def split_at_random(rng, function, mesh_rank):
    """Half of the time, all tensors are split alike, so that the op is too."""
    seed = rng.random() if rng.random() < 0.5 else None

    def draw(tensor):
        own = rng if seed is None else random.Random(seed)
        *split, _ = deal_axes(own, range(mesh_rank), tensor.rank + 1)
        sharding = ir.Attribute.parse(f"#mesh.shard<@m, {split or [[]]}>")
        return ir.DictAttr.get({"mesh.sharding": sharding})

    with function.context:
        function.attributes["arg_attrs"] = ir.ArrayAttr.get(list(map(draw, function.type.inputs)))
        function.attributes["res_attrs"] = ir.ArrayAttr.get(list(map(draw, function.type.results)))


def force_splits(program, function):
    """Asks for the declared layouts at the op itself, where moving would be cheaper."""
    op = next(iter(function.body.blocks[0])).operation
    with program.module.context, op.location, ir.InsertionPoint(op):
        for index, operand in enumerate(list(op.operands)):
            attributes = {
                "shard": function.attributes["arg_attrs"][index]["mesh.sharding"],
                "annotate_for_users": ir.UnitAttr.get(),
                "mesh.inferred": ir.UnitAttr.get(),
            }
            shard = ir.Operation.create("mesh.shard", [operand.type], [operand], attributes)
            op.operands[index] = shard.result


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=EXAMPLES // 3)
@given(data=st.data())
def test_matches_numpy(name, data):
    case = data.draw(CASES[name]())
    shape = data.draw(st.sampled_from(MESHES))
    rng = random.Random(data.draw(st.integers(0, 1 << 20)))
    cluster = f"mesh.cluster @m(shape = {'x'.join(map(str, shape))})\n"
    program = mi.Program.parse(cluster + case.function())
    function = next(op for op in program.walk() if op.name == "func.func").opview
    split_at_random(rng, function, len(shape))
    if rng.random() < 0.5:
        force_splits(program, function)
        program = program.run_passes("mesh-partition")
    with _poisoned_padding("max"):
        case.check(program.compile()(*case.inputs))


@pytest.mark.parametrize(
    "op",
    [
        "mesh.roll %a shifts = [2, 0] : {0}",
        "mesh.scan %a dim = 0 reduction = <sum> : {0}",
        "mesh.window_gradient %a, %a reduction = <max> window = [1, 1] : ({0}, {0}) -> {0}",
    ],
)
def test_an_empty_tensor_may_be_split(op):
    type = "tensor<7x0xf32>"
    program = mi.Program.parse(f"""
        mesh.cluster @m(shape = 3)
        func.func @main(%a: {type} {{mesh.sharding = #mesh.shard<@m, [[0]]>}}) -> {type} {{
          %0 = {op.format(type)}
          return %0 : {type}
        }}""")
    assert program.compile()(np.ones((7, 0), np.float32)).shape == (7, 0)


@settings(max_examples=EXAMPLES)
@given(st.integers(2, 7), st.integers(1, 60), st.integers(0, 20), st.integers(1, 23))
def test_strided_slices(devices, size, start, stride):
    f = mi.jit(
        lambda x: x[start::stride], mesh=mi.Mesh(devices), in_specs=mi.P(0), out_specs=mi.P(0)
    )
    x = np.arange(size * 30).reshape(size, 30)
    with _poisoned_padding("max"):
        np.testing.assert_array_equal(f(x), x[start::stride])
