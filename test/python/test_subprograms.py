"""Nested programs are reached through interfaces: no pass names scf.index_switch."""

import sys

import numpy as np
import pytest

import meshir as mi

SWITCH = """
  %r = scf.index_switch %case -> tensor<{n}xf32>
  case 0 {{
    %negated = arith.negf %x : tensor<{n}xf32>
    scf.yield %negated : tensor<{n}xf32>
  }}
  default {{
    {default}
    scf.yield %y : tensor<{n}xf32>
  }}"""


def in_region(case, default, out_sharding):
    result = "tensor<4xf32>" if out_sharding == "[[0]]" else "tensor<2xf32>"
    return f"""
    mesh.cluster @m(shape = 2)
    func.func @main(%all: tensor<4xf32>) -> {result} {{
      %out = mesh.manual on @m manual_axes = [0] in_shardings = [<@m, [[0]]>]
          out_shardings = [<@m, {out_sharding}>] (%x: tensor<2xf32> = %all) {{
        %case = {case} : index
        {SWITCH.format(n=2, default=default)}
        mesh.yield %r : tensor<2xf32>
      }} : (tensor<4xf32>) -> {result}
      return %out : {result}
    }}"""


SUM = "%y = mesh.all_reduce %x on @m mesh_axes = [0] : tensor<2xf32> -> tensor<2xf32>"


def test_the_analysis_enters_a_switch():
    program = mi.Program.parse(in_region("arith.constant 1", SUM, "[[0]]"))
    assert np.asarray(program.compile()(np.float32([1, 2, 3, 4]))).tolist() == [4, 6, 4, 6]
    with pytest.raises(mi.Error, match="declared replicated"):
        mi.Program.parse(in_region("arith.constant 1", SUM, "[[]]"))
    with pytest.raises(mi.Error, match="deadlock"):
        mi.Program.parse(in_region("mesh.process_linear_index on @m", SUM, "[[0]]"))


def test_propagation_and_the_report_enter_a_switch():
    gathers = """%whole = mesh.shard %x to <@m, [[]]> annotate_for_users : tensor<5xf32>
      %y = math.exp %whole : tensor<5xf32>"""
    program = mi.Program.parse(f"""
      mesh.cluster @m(shape = 3)
      func.func @main(%x: tensor<5xf32> {{mesh.sharding = #mesh.shard<@m, [[0]]>}}, %case: index)
          -> (tensor<5xf32> {{mesh.sharding = #mesh.shard<@m, [[0]]>}}) {{
        {SWITCH.format(n=5, default=gathers)}
        return %r : tensor<5xf32>
      }}""")
    assert "arith.negf %arg0 : tensor<2xf32>" in str(program.partition())
    assert [c.op for c in program.report().collectives] == ["all_gather"]
    x, run = np.arange(5, dtype=np.float32), program.compile()
    np.testing.assert_array_equal(run(x, 0), -x)
    np.testing.assert_allclose(run(x, 7), np.exp(x), 1e-6)


def test_subprograms_are_named_by_role_and_walked_once():
    program = mi.Program.parse("""
      mesh.cluster @m(shape = 2)
      func.func @again(%n: index, %c: i1) {
        scf.for %i = %n to %n step %n {
          scf.if %c {
            func.call @again(%n, %c) : (index, i1) -> ()
          }
        }
        mesh.manual on @m manual_axes = [0] in_shardings = [] out_shardings = [] () {
          mesh.yield
        } : () -> ()
        return
      }""")
    assert [(op.name, *mi.subprograms(op)) for op in program.walk()] == [
        ("builtin.module", "region0_program"),
        ("mesh.cluster",),
        ("func.func", "region0_program"),
        ("scf.for", "body_program"),
        ("scf.if", "region0_program", "region1_program"),
        ("func.call", "call_program"),
        ("scf.yield",),
        ("scf.yield",),
        ("mesh.manual", "call_program"),
        ("mesh.yield",),
        ("func.return",),
    ]


def test_a_long_walk_keeps_the_interpreter_alive():
    program = mi.Program.parse("mesh.cluster @m(shape = 2)")
    before = sys.getrefcount(None)
    assert sum(len(list(program.walk())) for _ in range(1000)) == 2000
    assert sys.getrefcount(None) > before - 500
