"""Own ops and external functions. Each is given a body after partitioning, and then run."""

import re
import subprocess

import numpy as np
import pytest

import meshir as mi

MESH = 'mesh.cluster @m(shape = 3x2x1, names = ["x", "y", "z"])\n'


def tensor(shape):
    return f"tensor<{''.join(f'{size}x' for size in shape)}f32>"


def on(sharding):
    return f" {{mesh.sharding = #mesh.shard<@m, {sharding}>}}" if sharding else ""


def arrays(*shapes):
    generator = np.random.default_rng(0)
    return [generator.integers(-4, 5, shape).astype(np.float32) for shape in shapes]


def partition(text):
    command = ["mesh-opt", "--allow-unregistered-dialect", "--mesh-spmd"]
    return subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout


def product(result, operands, types, result_type):
    """`einsum("bki,kj->bj")`, which is what the op or the function stands for."""
    return f"""{result}_zero = arith.constant dense<0.0> : {result_type}
      {result} = linalg.generic {{indexing_maps = [affine_map<(b, k, i, j) -> (b, k, i)>,
          affine_map<(b, k, i, j) -> (k, j)>, affine_map<(b, k, i, j) -> (b, j)>],
          iterator_types = ["parallel", "reduction", "reduction", "parallel"]}}
          ins({operands} : {types}) outs({result}_zero : {result_type}) {{
      ^bb0(%p: f32, %q: f32, %sum: f32):
        %pq = arith.mulf %p, %q : f32
        %more = arith.addf %sum, %pq : f32
        linalg.yield %more : f32
      }} -> {result_type}"""


def implement(text):
    def define(match):
        a, b, r = re.findall(r"(?<!= )tensor<\w+>", match[0])
        body = product("%r", "%a, %b", f"{a}, {b}", r)
        return f"func.func private {match[1]}(%a: {a}, %b: {b}) -> {r} {{{body} return %r : {r}}}"

    text = re.sub(r"func.func private (@kernel\w*)\(.*", define, text)
    own = r'%(\w+) = "own.product"\((.*?)\) \{.*\} : \((.*)\) -> (.*)'
    text = re.sub(own, lambda m: product(f"%own{m[1]}", m[2], m[3], m[4]) + rename(m), text)
    return mi.Program.parse(text)


def rename(match):
    return f"\n%{match[1]} = tensor.cast %own{match[1]} : {match[4]} to {match[4]}"


def caller(use, declaration, shapes, shardings):
    a, b, r = map(tensor, shapes)
    return f"""{MESH}{declaration}
    func.func @main(%a: {a}{on(shardings[0])}, %b: {b}{on(shardings[1])}) -> ({r}{on("[[]]")}) {{
      %r = {use} : ({a}, {b}) -> {r}
      return %r : {r}
    }}"""


@pytest.mark.parametrize("is_call", [False, True])
@pytest.mark.parametrize(
    ("b", "k", "shardings", "local"),
    [
        (6, 4, ('[["x"], ["y"]]', '[["y"]]'), "tensor<2x2x5xf32>, tensor<2x3xf32>"),
        (6, 9, ('[["y", "z"], ["x"]]', '[["x"]]'), "tensor<3x3x5xf32>, tensor<3x3xf32>"),
        (7, 5, ('[["x"], ["y"]]', '[["y"]]'), "tensor<7x5x5xf32>, tensor<5x3xf32>"),
        (1, 1, ('[[], [], ["y"]]', '[[], ["x"]]'), "tensor<1x1x5xf32>, tensor<1x3xf32>"),
    ],
)
def test_a_rule_splits_letters_evenly_and_sums_the_missing(is_call, b, k, shardings, local):
    shapes = (b, k, 5), (k, 3), (b, 3)
    rule = '{mesh.rule = "bk*, k* -> b*"}'
    declaration = "func.func private @kernel({}, {}) -> {} attributes ".format(*map(tensor, shapes))
    use = ("call @kernel(%a, %b)", declaration + rule) if is_call else (None, "")
    text = partition(caller(use[0] or f'"own.product"(%a, %b) {rule}', use[1], shapes, shardings))
    assert f": ({local}) ->" in text and partition(text) == text
    x, w = arrays(*shapes[:2])
    result = implement(text).compile()(x, w)
    np.testing.assert_array_equal(result, np.einsum("bki,kj->bj", x, w))


@pytest.mark.parametrize(("b", "k"), [(6, 4), (7, 3)])
@pytest.mark.parametrize("given", [("", ""), ('[[], ["x"]]', '[[], ["y"]]')])
def test_a_signature_is_a_rule(b, k, given):
    shapes = (b, k, 5), (k, 3), (b, 3)
    a, w, r = map(tensor, shapes)
    ports = a + on("[[0], [1]]"), w + on("[[1]]"), r + on("[[0]], partial = sum[1]")
    declaration = "func.func private @kernel({}, {}) -> ({})".format(*ports)
    text = partition(caller("call @kernel(%a, %b)", declaration, shapes, given))
    assert f"@kernel(tensor<{-(-b // 3)}x2x5xf32> {{mesh.global_type = {a}" in text
    x, w = arrays(*shapes[:2])
    result = implement(text).compile()(x, w)
    np.testing.assert_array_equal(result, np.einsum("bki,kj->bj", x, w))


def test_a_signature_that_splits_unevenly_gets_zeros_as_padding():
    a, w, r = map(tensor, shapes := [(2, 5, 1), (5, 3), (2, 3)])
    ports = a + on("[[], [0]]"), w + on("[[0]]"), r + on("[[]], partial = sum[0]")
    declaration = "func.func private @kernel({}, {}) -> ({})".format(*ports)
    text = caller("call @kernel(%c, %d)", declaration, shapes, ("[[], [0]]", "[[0]]"))
    cosines = f"%c = math.cos %a : {a}\n%d = math.cos %b : {w}\n%r = call"
    program = implement(partition(text.replace("%r = call", cosines)))
    result = program.compile()(*(np.zeros(shape, np.float32) for shape in shapes[:2]))
    np.testing.assert_array_equal(result, np.full((2, 3), 5))


def test_each_local_signature_gets_one_declaration():
    a, b, r = map(tensor, [(6, 4, 5), (4, 3), (6, 3)])
    splits = ['[["x"]]', '[["y"]]', '[["x"]]', "[[]]"]
    calls = (f"%r{i} = call @kernel(%a{i}, %b) : ({a}, {b}) -> {r}\n" for i in range(4))
    text = partition(f"""{MESH}
    func.func private @kernel({a}, {b}) -> {r} attributes {{mesh.rule = "b**,**->b*"}}
    func.func @main({", ".join(f"%a{i}: {a}{on(s)}" for i, s in enumerate(splits))}, %b: {b})
        -> ({", ".join(r + on(s) for s in splits)}) {{
      {"".join(calls)} return %r0, %r1, %r2, %r3 : {r}, {r}, {r}, {r}
    }}""")
    assert text.count("func.func private @kernel") == 3
    *xs, w = arrays(*[(6, 4, 5)] * 4, (4, 3))
    for x, result in zip(xs, implement(text).compile()(*xs, w), strict=True):
        np.testing.assert_array_equal(result, np.einsum("bki,kj->bj", x, w))


def test_a_rule_on_a_registered_op_counts_its_init_once():
    a, b, c = map(tensor, shapes := [(5, 6), (6, 4), (5, 4)])
    program = mi.Program.parse(f"""{MESH}
    func.func @main(%a: {a}{on("[[], [0]]")}, %b: {b}{on("[[0]]")}, %c: {c}) -> {c} {{
      %r = linalg.matmul {{mesh.rule = "*k,k*,**->**"}} ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %r : {c}
    }}""")
    assert "tensor<5x2xf32>, tensor<2x4xf32>" in str(program.partition())
    x, w, init = arrays(*shapes)
    np.testing.assert_array_equal(program.compile()(x, w, init), x @ w + init)


def test_a_scalar_result_is_summed():
    text = partition(f"""{MESH}
    func.func private @total(tensor<6xf32>) -> f32 attributes {{mesh.rule = "k->"}}
    func.func @main(%a: tensor<6xf32>{on("[[0]]")}) -> f32 {{
      %r = call @total(%a) : (tensor<6xf32>) -> f32
      return %r : f32
    }}""")
    definition = """func.func private @total(%a: tensor<2xf32>) -> f32 {
      %zero = arith.constant dense<0.0> : tensor<f32>
      %sum = linalg.reduce { arith.addf } ins(%a : tensor<2xf32>) outs(%zero : tensor<f32>)
          dimensions = [0]
      %r = tensor.extract %sum[] : tensor<f32>
      return %r : f32
    }"""
    program = mi.Program.parse(re.sub(r"func.func private @total.*", definition, text))
    assert program.compile()(np.arange(6, dtype=np.float32)) == 15
