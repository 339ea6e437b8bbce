"""Collapses `vector.contract`. Vectors cannot be compiled, so NumPy interprets the result."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import meshir as mi
from meshir.mlir import ir


def evaluate(op, operands):
    match op.name:
        case "vector.shape_cast" | "vector.broadcast":
            return operands[0].reshape(op.result.type.shape)
        case "vector.transpose":
            return operands[0].transpose(list(op.attributes["permutation"]))
        case "vector.extract":
            return operands[0][tuple(op.attributes["static_position"])]
    maps = [each.value.results for each in op.attributes["indexing_maps"]]
    lhs, rhs, acc = ([ir.AffineDimExpr(dim).position for dim in dims] for dims in maps)
    assert len(lhs) == len(rhs) == len(acc) <= 3 and len({*lhs, *rhs}) == len(acc) + 1
    return operands[2] + np.einsum(operands[0], lhs, operands[1], rhs, acc)


def contraction(terms, sizes, kind="add"):
    loops = sorted(sizes)
    types = [f"vector<{''.join(f'{sizes[d]}x' for d in t)}i32>" if t else "i32" for t in terms]
    maps = (f"affine_map<({', '.join(loops)}) -> ({', '.join(term)})>" for term in terms)
    iterators = ('"parallel"' if loop in terms[2] else '"reduction"' for loop in loops)
    program = mi.Program.parse(f"""
    func.func @main(%a: {types[0]}, %b: {types[1]}, %c: {types[2]}) -> {types[2]} {{
      %r = vector.contract {{indexing_maps = [{", ".join(maps)}], kind = #vector.kind<{kind}>,
          iterator_types = [{", ".join(iterators)}]}} %a, %b, %c
          : {types[0]}, {types[1]} into {types[2]}
      return %r : {types[2]}
    }}""")
    return program.run_passes("mesh-collapse-matmul")


@settings(max_examples=60)
@given(st.data())
def test_any_contraction_becomes_a_matrix_product(data):
    batch, m, n, k = (
        group[: data.draw(st.integers(group == "gh", 2))] for group in ("ab", "cd", "ef", "gh")
    )
    sizes = {loop: data.draw(st.sampled_from([3, 2, 1])) for loop in batch + m + n + k}
    terms = ["".join(data.draw(st.permutations(batch + t))) for t in (m + k, k + n, m + n)]
    shapes = [[sizes[loop] for loop in term] for term in terms]
    a, b, c = (np.arange(math.prod(shape)).reshape(shape) ** 2 + 1 for shape in shapes)

    program = contraction(terms, sizes)
    block = program.module.body.operations[0].regions[0].blocks[0]
    values = dict(zip(block.arguments, (a, b, c), strict=True))
    *ops, end = (op.operation for op in block)
    for op in ops:
        values[op.result] = evaluate(op, [values[operand] for operand in op.operands])
    expected = c + np.einsum("{},{}->{}".format(*terms), a, b)
    np.testing.assert_array_equal(values[end.operands[0]], expected, strict=True)
    assert str(program.run_passes("mesh-collapse-matmul")) == str(program)


@pytest.mark.parametrize("kind", ["add", "maxsi"])
def test_adjacent_dimensions_need_only_shape_casts(kind):
    text = str(contraction(["amk", "kn", "amn"], {"a": 2, "m": 5, "n": 3, "k": 7}, kind))
    assert "vector<10x7xi32>, vector<7x3xi32> into vector<10x3xi32>" in text
    assert "transpose" not in text and f"kind<{kind}>" in text
