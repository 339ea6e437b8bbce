"""`meshir.build`, the dialect's builders and its attribute classes."""

import ast
import inspect
import itertools
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import meshir as mi
from meshir import P
from meshir.mlir import ir
from meshir.mlir.dialects import _mesh_ops_gen, arith, mesh

X = mi.ShapedArray((6, 4), np.float32)
SAME = "tensor<6x4xf32>"


@contextmanager
def function():
    """Yields a program, its 2x3 mesh, a 6x4 tensor and an index."""
    with mi.build() as program:
        m = mesh.cluster("m", shape=(2, 3), names=("x", "y"))
        with program.function("f", [X, ir.IndexType.get()]) as f:
            yield program, m, *f.args


def collective_cases(i):
    """Keywords for each collective, the result type, and the clauses that are printed."""
    return {
        "all_gather": ({"gather_axis": 1}, "tensor<6x24xf32>", "gather_axis = 1"),
        "all_reduce": (
            {"reduction": "max", "element_type": np.float64},
            "tensor<6x4xf64>",
            "reduction = <max>",
        ),
        "all_slice": ({"slice_axis": 0}, "tensor<1x4xf32>", "slice_axis = 0"),
        "all_to_all": (
            {"split_axis": 0, "concat_axis": 1},
            "tensor<1x24xf32>",
            "split_axis = 0 concat_axis = 1",
        ),
        "broadcast": ({"root": [2, i]}, SAME, "root = [2, %arg1]"),
        "gather": (
            {"gather_axis": 0, "root": [i, 1]},
            "tensor<36x4xf32>",
            "gather_axis = 0 root = [%arg1, 1]",
        ),
        "pcast": ({"to": "varying"}, SAME, "to <varying>"),
        "permute": ({"pairs": [(0, 5), (5, 1)]}, SAME, "pairs = [[0, 5], [5, 1]]"),
        "recv": ({"source": [0, 1]}, SAME, "source = [0, 1]"),
        "reduce": ({"reduction": "min", "root": [0, 0]}, SAME, "reduction = <min> root = [0, 0]"),
        "reduce_scatter": ({"scatter_axis": 0}, "tensor<1x4xf32>", "scatter_axis = 0"),
        "scatter": (
            {"scatter_axis": 0, "root": np.array([1, 1])},
            "tensor<1x4xf32>",
            "scatter_axis = 0 root = [1, 1]",
        ),
        "send": ({"destination": [i, i]}, SAME, "destination = [%arg1, %arg1]"),
        "shift": (
            {"shift_axis": "y", "offset": -2, "rotate": True},
            SAME,
            "shift_axis = 1 offset = -2 rotate",
        ),
    }


@pytest.mark.parametrize("name", collective_cases(None))
def test_a_collective_infers_its_type(name):
    with function() as (program, m, x, i):
        keywords, type, clauses = collective_cases(i)[name]
        result = getattr(mesh, name)(x, m, mesh_axes=["y", 0], **keywords)
        assert str(result.type) == type
    assert f"mesh.{name} %arg0 on @m mesh_axes = [1, 0] {clauses} :" in str(program)


def test_every_op_has_a_builder_of_ours():
    ops = [op for op in vars(_mesh_ops_gen).values() if hasattr(op, "OPERATION_NAME")]
    assert len(ops) > 20
    for op in ops:
        assert getattr(mesh, op.__name__) is op
        name = op.OPERATION_NAME.removeprefix("mesh.").replace("yield", "yield_")
        assert getattr(mesh, name).__module__ != _mesh_ops_gen.__name__


def test_queries_have_a_result_for_each_axis():
    with function() as (program, m, _, i):
        assert len(mesh.cluster_shape(m)) == len(mesh.process_multi_index("m")) == 2
        (size,) = mesh.cluster_shape(m, axes=["y"])
        mesh.wrap_index(mesh.process_linear_index(m), size)
    program.verify()
    assert "mesh.cluster_shape @m axes = [1] : index" in str(program)


def test_a_dynamic_mesh_gives_dynamic_sizes():
    with mi.build() as program, program.function("f", [X]) as f:
        m = mesh.cluster("m", mi.Mesh((2, None)))
        f.ret(mesh.all_gather(f.args[0], m, mesh_axes=[1], gather_axis=0))
    program.verify()
    assert "-> tensor<?x4xf32>" in str(program)


def test_each_spelling_of_a_sharding_gives_the_same_attribute():
    with function() as (_, m, x, _):
        attribute = mesh.MeshShardingAttr.get("m", [[], [1]], partial_axes=[0])
        for value in (
            mesh.shard(x, attribute),
            mesh.shard(x, m, shard=attribute),
            mesh.shard(x, m, shard=P(None, "y", unreduced="x")),
            mesh.shard(x, "m", split_axes=[None, "y"], partial_axes=["x"]),
        ):
            assert value.owner.attributes["shard"] == attribute


def test_specs_and_signs_become_attributes_of_the_signature():
    counts = mi.ShapedArray((7,), np.uint8, P("y"))
    with mi.build() as program:
        mesh.cluster("m", (2, 3), ("x", "y"))
        with program.function("f", [counts]) as f:
            f.ret(*f.args, types=[counts])
    program.verify()
    port = "tensor<7xi8> {mesh.sharding = #mesh.shard<@m, [[1]]>, mesh.unsigned}"
    assert f"@f(%arg0: {port}) -> ({port})" in str(program)


def test_matmul():
    shapes = [(2, 3, 4), (2, 4, 5), (3, 2, 5)]
    types = [mi.ShapedArray(shape, np.float32) for shape in shapes]
    with mi.build() as program, program.function("f", types) as f:
        dims = {"lhs_batch": [0], "rhs_batch": [0], "lhs_contracting": [2], "rhs_contracting": [1]}
        f.ret(mesh.matmul(*f.args, **dims, permutation=[1, 0, 2]))
    assert "batch = [0] x [0] contracting = [2] x [1] permutation = [1, 0, 2]" in str(program)


def test_manual_infers_the_types_inside_and_outside():
    with function() as (program, m, x, _):

        def body(block):
            assert str(block.type) == "tensor<2x4xf32>"
            with pytest.raises(mi.Error, match="pass it as an argument"):
                mesh.all_reduce(x, m, mesh_axes="y")
            return block, mesh.all_reduce(block, m, mesh_axes="y")

        results = mesh.manual(
            [x],
            m,
            manual_axes=["y"],
            in_shardings=[P("y", "x")],
            out_shardings=[P(None, "y"), P()],
            body=body,
        )
        assert [str(value.type) for value in results] == ["tensor<2x12xf32>", "tensor<2x4xf32>"]
    program.verify()


def test_ops_carry_their_line():
    with function() as (_, m, x, _):
        line = inspect.currentframe().f_lineno
        ours = mesh.all_reduce(x, m)
        upstream = arith.addf(x, x)
    assert f'"{__file__}":{line + 1}:' in str(ours.location)
    assert f'"{__file__}":{line + 2}:' in str(upstream.location)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, x: mesh.all_gather(x, m, gather_axis=5), r"Gather axis 5 is out of bounds"),
        (lambda m, x: mesh.all_reduce(x, m, mesh_axes=["z"]), "no axis 'z'; use one of 'x', 'y'"),
        (lambda m, x: mesh.all_reduce(x, m, mesh_axes=[2]), "axis index 2 is out of bounds"),
        (lambda m, x: mesh.all_reduce(x, m, mesh_axes=[65536]), "no axis 65536"),
        (lambda m, x: mesh.all_reduce(x, m, reduction="mean"), "'mean'; use one of sum, max"),
        (lambda m, x: mesh.all_slice(x, m, mesh_axes=[1], slice_axis=1), "not divisible"),
        (lambda m, x: mesh.all_reduce(x, "other"), r"not 'other'.*\['m'\]"),
        (lambda m, x: mesh.broadcast(x, m, mesh_axes=[0], root=[x]), "must be variadic of index"),
        (lambda m, x: mesh.shard(x, m, split_axes=[0, 0]), "mesh axis duplicated"),
        (lambda m, x: mesh.cluster("m", [2]), "already has a mesh.cluster called 'm'"),
        (lambda m, x: mesh.MeshShardingAttr.get("m", [[70000]]), r"split_axes.*\[\[70000\]\]"),
        (lambda m, x: mesh.ManualTypeAttr.get([0], [0]), "mesh axis duplicated"),
    ],
)
def test_a_mistake_raises_at_its_line_and_adds_nothing(call, message):
    with function() as (program, m, x, _):
        before = str(program)
        with pytest.raises(mi.Error, match=message) as caught:
            call(m, x)
        assert caught.value.location == f"{__file__}:{call.__code__.co_firstlineno}"
        assert str(program) == before


def test_any_wrong_argument_gives_an_error_or_a_valid_op():
    with function() as (_, other_mesh, other_value, _):
        other_type = ir.F32Type.get()
        other_sharding = mesh.MeshShardingAttr.get("m", [[0]])
    with function() as (program, m, x, i):
        wrong = [None, -1, 2**15, 2**62, -(2**63), 2**70, 1.5, True, "", "\ud800", [], [[]], [-1]]
        wrong += [[0, 0], [None], [2**70], x, i, m, P("z"), ir.NoneType.get(), np.zeros((2, 2))]
        wrong += [other_mesh, other_value, other_type, other_sharding, [other_value, 0]]
        calls = {
            name: {"input": x, "mesh": m, "mesh_axes": [1, 0], **keywords}
            for name, (keywords, _, _) in collective_cases(i).items()
            if name != "pcast"  # It is valid only where manual types are.
        }
        calls["shard"] = {"src": x, "mesh": m, "shard": None, "split_axes": [], "partial_axes": []}
        calls["matmul"] = {"lhs": x, "rhs": x, "acc": x, "lhs_batch": [0, 1], "rhs_batch": [0, 1]}
        calls["cluster_shape"] = {"mesh": m, "axes": []}
        refused = 0
        for name, keywords in calls.items():
            for key, value in itertools.product(keywords, wrong):
                try:
                    getattr(mesh, name)(**{**keywords, key: value})
                except mi.Error:
                    refused += 1
    assert refused > 1000
    program.verify()


def test_builders_need_an_open_block():
    with function() as (_, m, x, _):
        pass
    with pytest.raises(mi.Error, match="inside `with meshir.build"):
        mesh.all_reduce(x, m)
    with mi.build() as program, program.function("f") as f:
        m = mesh.cluster("m", [2])
        f.ret()
        with pytest.raises(mi.Error, match="nothing may follow"):
            mesh.process_linear_index(m)


def test_verify_reports_every_error():
    with function() as (program, _, x, _):
        mesh.AllGatherOp(x.type, "m", x, 7)
        mesh.AllReduceOp(x.type, "missing", x, reduction="max")
        arith.AddIOp(x, x)
    with pytest.raises(mi.Error) as caught:
        program.verify()
    errors = [line for line in str(caught.value).splitlines() if ": error: " in line]
    assert len(errors) == 3
    for line, text in zip(errors, ["Gather axis 7", '"missing"', "arith.addi"], strict=True):
        assert line.startswith(__file__) and text in line


def test_a_repeated_symbol_is_an_error_and_no_abort():
    with function() as (program, m, x, _):
        with ir.InsertionPoint(m):
            mesh.ClusterOp("m", [2, 3])
        mesh.all_reduce(x, m)
    with pytest.raises(mi.Error, match="redefinition of symbol named 'm'"):
        program.verify()


def test_attributes_have_read_only_properties():
    with ir.Context():
        text = "#mesh.shard<@m, [[], [0, 2]], partial = max[1], reduced = [3]>"
        sharding = ir.Attribute.parse(text)
        assert sharding == mesh.MeshShardingAttr.get("m", [[], [0, 2]], [1], "max", [3])
        assert (sharding.cluster, sharding.split_axes) == ("m", [[], [0, 2]])
        assert (sharding.partial_axes, sharding.partial_type) == ([1], "max")
        assert sharding.reduced_axes == [3]
        with pytest.raises(AttributeError):
            sharding.cluster = "n"

        type = mesh.ManualTypeAttr.get(varying=[0, 2], reduced=[1])
        assert (type.varying, type.unreduced, type.reduced) == ([0, 2], [], [1])
        assert str(mesh.PartialAttr.get("umin")) == "#mesh.partial<umin>"
        assert ir.Attribute.parse("#mesh.manual_state<reduced>").value == "reduced"
        assert str(mesh.MeshShardingAttr.get("a b", [])) == '#mesh.shard<@"a b", [[]]>'


def test_stubs_describe_the_native_classes():
    libraries = Path(ir.__file__).parent / "_mlir_libs"
    for stub, name in (("_meshir.pyi", "MeshShardingAttr"), ("_mlir/ir.pyi", "Value")):
        tree = ast.parse((libraries / stub).read_text())
        assert name in [node.name for node in tree.body if isinstance(node, ast.ClassDef)]


HANDLES = """
import gc
import weakref
import meshir as mi
from meshir.mlir.dialects import mesh

def parsed():
    return mi.Program.parse("func.func @kept() { return }")

def built():
    with mi.build() as program, program.function("kept"):
        return mesh.process_linear_index(mesh.cluster("m", [2]))

function = parsed().module.body.operations[0]
nested = parsed().run_passes("cse").module.body.operations[0].regions[0].blocks[0].operations[0]
value = built()
gc.collect()
others = [mi.Program.parse("func.func private @other()") for _ in range(20)]
for op in (function, nested.parent, value.owner.parent):
    assert "@kept" in str(op)

module = parsed().module
function, alive = module.body.operations[0], weakref.ref(module)
del module
assert alive()
del function
assert not alive()
"""


def test_a_handle_keeps_its_module_alive_and_no_longer():
    subprocess.run([sys.executable, "-c", HANDLES], check=True)
