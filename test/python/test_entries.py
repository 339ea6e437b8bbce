"""Which function of a module is run, and that it is run as it is written."""

import numpy as np
import pytest

import meshir as mi
from meshir._cli import run as _run

T = "tensor<6xf32>"
X = np.arange(6, dtype=np.float32)


def doubling(name, mesh="m"):
    return f"""func.func @{name}(%x: {T} {{mesh.sharding = #mesh.shard<@{mesh}, [[0]]>}}) -> {T} {{
      %y = func.call @add_{name}(%x) : ({T}) -> {T}
      return %y : {T}
    }}
    func.func private @add_{name}(%x: {T}) -> {T} {{
      %y = arith.addf %x, %x : {T}
      return %y : {T}
    }}
    """


def module(name, devices=3):
    return f"module {{ mesh.cluster @m(shape = {devices})\n{doubling(name)} }}\n"


@pytest.fixture
def mesh_run(tmp_path, capsys):
    def run(text, *flags):
        (tmp_path / "p.mlir").write_text(text)
        status = _run.main([str(tmp_path / "p.mlir"), *flags])
        output = capsys.readouterr()
        return output.err if status else output.out

    return run


def test_the_entry_may_be_in_a_nested_module(mesh_run):
    text = f"module @a {{ module @b {{ {module('f')} }} }}"
    np.testing.assert_array_equal(mi.Program.parse(text).compile()(X), 2 * X)
    assert mi.Program.parse(text).report().other_flops_per_device == 2
    assert "check passed" in mesh_run(text, "--check")
    assert "no function 'g'; it has 'f'" in mesh_run(text, "--entry", "g")


def test_a_name_chooses_among_nested_modules():
    program = mi.Program.parse(module("f", 2) + module("g", 3) + module("g", 6))
    assert program.compile("f")(X).devices == [0, 1]
    for entry in (None, "g"):
        with pytest.raises(mi.ProgramError, match=r"nested modules at <text>:\d+:1 and <text>"):
            program.compile(entry)
    assert len(mi.Program.parse(module("f", 2) + module("main")).compile()(X).devices) == 3


def test_what_the_entry_never_calls_does_not_matter(mesh_run):
    meshes = "mesh.cluster @m(shape = 3)\nmesh.cluster @later(shape = ?x2)\n"
    other = doubling("other", "later").replace("call @add_other", "call @add_main")
    text = meshes + doubling("main") + other + module("nested", "?")
    program = mi.Program.parse(text)
    np.testing.assert_array_equal(program.compile()(X), 2 * X)
    assert program.report().other_flops_per_device == 2 and "@other" in str(program)
    assert "check passed" in mesh_run(text, "--check")
    assert "on 4 devices" in mesh_run(text, "--entry", "other", "--mesh-shape", "2x2")


def test_mesh_run_accepts_what_it_advises(mesh_run):
    text = "mesh.cluster @a(shape = ?)\nmesh.cluster @m(shape = ?x2)\n" + doubling("main")
    assert mesh_run(text).endswith("give it with --mesh-shape m=Nx2\n")
    assert "--mesh-shape a=3x2 or --mesh-shape m=3x2" in mesh_run(text, "--mesh-shape", "3x2")
    assert "no mesh @z" in mesh_run(text, "--mesh-shape", "z=3x2")
    assert "on 6 devices" in mesh_run(text, "--mesh-shape", "m=3x2", "--mesh-shape", "a=5")
    marked = "mesh.cluster @m(shape = ?)\nfunc.func @f() attributes {mesh.per_device = @m} {return}"
    assert mesh_run(marked).endswith("give it with --mesh-shape m=N\n")


@pytest.mark.parametrize("text", ['"own.op"() : () -> ()', "func.func private @f(!own.type)"])
def test_mesh_run_does_not_advise_a_flag_of_mesh_opt(mesh_run, text):
    message = mesh_run(text)
    assert "unregistered dialect" in message and "-allow-unregistered" not in message


HAND_WRITTEN = f"""func.func @by_hand(%x: {T}) -> {T} {{
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %size = mesh.cluster_shape @m axes = [0] : index
  %trips = arith.subi %size, %one : index
  %y = scf.for %i = %zero to %trips step %one iter_args(%v = %x) -> {T} {{
    %part = mesh.reduce_scatter %v on @m mesh_axes = [0] scatter_axis = 0 : {T} -> tensor<2xf32>
    %a = mesh.all_gather %part on @m mesh_axes = [0] gather_axis = 0 : tensor<2xf32> -> {T}
    %b = mesh.all_gather %part on @m mesh_axes = [0] gather_axis = 0 : tensor<2xf32> -> {T}
    %sum = arith.addf %a, %b : {T}
    scf.yield %sum : {T}
  }}
  return %y : {T}
}}
"""
GLOBAL = f"""func.func @global(%x: {T}) -> ({T}, {T}) {{
  %a = math.exp %x : {T}
  %b = math.exp %x : {T}
  return %a, %b : {T}, {T}
}}"""


@pytest.mark.parametrize("nesting", [0, 2])
def test_a_per_device_function_is_reported_and_run_as_it_stands(nesting):
    text = "mesh.cluster @m(shape = 3)\n" + HAND_WRITTEN + GLOBAL
    program = mi.Program.parse("module {" * nesting + text + "}" * nesting)
    partitioned = program.partition()
    assert str(partitioned).count("math.exp") == 1
    for version in (program, partitioned):
        found = [(c.op, c.trips) for c in version.report("by_hand").collectives]
        assert found == [("reduce_scatter", 2), ("all_gather", 2), ("all_gather", 2)]
        np.testing.assert_array_equal(version.compile("by_hand").per_device([X] * 3), [36 * X] * 3)
    simplified = program.run_passes("mesh-simplify").report("by_hand")
    assert len(simplified.collectives) < 3
