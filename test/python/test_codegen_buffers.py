"""Buffers are shared only when their contents are dead, on any path of the control flow."""

import itertools
import random

import numpy as np
import pytest

import meshir as mi

N = 5
ROW = f"tensor<{N}xi32>"


class RandomFunction:
    """Writes IR on NxN matrices, and beside each op an action that does the same in NumPy."""

    def __init__(self, seed, shape):
        self.random = random.Random(seed)
        self.type = f"tensor<{shape}xi32>"
        self.names = (f"%v{i}" for i in itertools.count())
        self.lines, self.actions, self.functions = [], [], []
        self.counter = "%c0"

    def fresh(self, count):
        return list(itertools.islice(self.names, count))

    def types(self, count):
        return ", ".join([self.type] * count)

    def pick(self, values):
        return self.random.choice(values[-3:] if self.random.random() < 0.7 else values)

    def op(self, text, function, *operands):
        result = next(self.names)
        self.lines.append(f"{result} = {text}")
        self.actions.append(lambda env: env.update({result: function(*map(env.get, operands))}))
        return result

    def index(self):
        k = self.random.randrange(N)
        total = self.op(f"arith.addi {self.counter}, %c{k} : index", lambda i: i + k, self.counter)
        return self.op(f"arith.remui {total}, %c{N} : index", lambda i: i % N, total)

    def block(self, values, depth, count, counter=None):
        """Returns the operands of a terminator, and a function that computes them."""
        outer = self.actions, self.counter
        actions, values = [], list(values)
        self.actions, self.counter = actions, counter or self.counter
        simple = [self.add, self.transpose, self.matmul, self.move_row, self.move_row]
        nested = [self.branch, self.switch, self.for_loop, self.while_loop, self.call]
        for _ in range(self.random.randrange(6) + (depth == 0) * 3):
            if depth < 3 and self.random.random() < 0.35:
                values += self.random.choice(nested)(values, depth + 1, self.random.randint(1, 3))
            else:
                values.append(self.random.choice(simple)(self.pick(values), self.pick(values)))
        results = [self.pick(values) for _ in range(count)]
        self.actions, self.counter = outer

        def run(env):
            for action in actions:
                action(env)
            return [env[name] for name in results]

        return ", ".join(results), run

    def define(self, results, run):
        self.actions.append(lambda env: env.update(zip(results, run(env), strict=True)))
        return results

    def add(self, a, b):
        return self.op(f"arith.addi {a}, {b} : {self.type}", np.add, a, b)

    def transpose(self, a, b):
        text = f"linalg.transpose ins({a} : {self.type}) outs({b} : {self.type})"
        return self.op(f"{text} permutation = [1, 0]", np.transpose, a)

    def matmul(self, a, b):
        text = f"linalg.matmul ins({a}, {a} : {self.types(2)}) outs({b} : {self.type})"
        return self.op(f"{text} -> {self.type}", lambda a, b: a @ a + b, a, b)

    def move_row(self, a, b):
        i, j = self.index(), self.index()
        rest = f"[1, {N}] [1, 1]"
        text = f"tensor.extract_slice {a}[{i}, 0] {rest} : {self.type} to {ROW}"
        row = self.op(text, lambda a, i: a[i], a, i)
        text = f"tensor.insert_slice {row} into {b}[{j}, 0] {rest} : {ROW} into {self.type}"
        return self.op(text, lambda r, b, j: np.where(np.c_[:N] == j, r, b), row, b, j)

    def case(self, head, values, depth, count):
        self.lines.append(head + " {")
        yielded, run = self.block(values, depth, count)
        self.lines.append(f"scf.yield {yielded} : {self.types(count)} }}")
        return run

    def branch(self, values, depth, count):
        i, results = self.index(), self.fresh(count)
        small = self.op(f"arith.cmpi ult, {i}, %c2 : index", lambda i: i < 2, i)
        heads = [f"{', '.join(results)} = scf.if {small} -> ({self.types(count)})", "else"]
        cases = [self.case(head, values, depth, count) for head in heads]
        return self.define(results, lambda env: cases[not env[small]](env))

    def switch(self, values, depth, count):
        i, results = self.index(), self.fresh(count)
        self.lines.append(f"{', '.join(results)} = scf.index_switch {i} -> {self.types(count)}")
        cases = [self.case(head, values, depth, count) for head in ("case 0", "case 1", "default")]
        return self.define(results, lambda env: cases[min(env[i], 2)](env))

    def for_loop(self, values, depth, count):
        trips, results, (i, *carries) = self.index(), self.fresh(count), self.fresh(count + 1)
        inits = [self.pick(values) for _ in carries]
        self.lines.append(
            f"{', '.join(results)} = scf.for {i} = %c0 to {trips} step %c1"
            f" iter_args({assign(carries, inits)}) -> ({self.types(count)}) {{"
        )
        yielded, body = self.block(values + carries, depth, count, i)
        self.lines.append(f"scf.yield {yielded} : {self.types(count)} }}")

        def run(env):
            state = [env[name] for name in inits]
            for trip in range(env[trips]):
                state = body(env | dict(zip([i, *carries], [trip, *state], strict=True)))
            return state

        return self.define(results, run)

    def while_loop(self, values, depth, count):
        trips, width = self.index(), self.random.choice([count, 2])
        results, first, second = self.fresh(count + 1), self.fresh(width + 1), self.fresh(count + 1)
        inits = ["%c0"] + [self.pick(values) for _ in range(width)]
        ins, outs = f"index, {self.types(width)}", f"index, {self.types(count)}"
        head = f"scf.while ({assign(first, inits)}) : ({ins}) -> ({outs})"
        self.lines.append(f"{', '.join(results)} = {head} {{")
        passed, before = self.block(values + first[1:], depth, count, first[0])
        goes, following = self.fresh(2)
        self.lines += [
            f"{goes} = arith.cmpi ult, {first[0]}, {trips} : index",
            f"scf.condition({goes}) {first[0]}, {passed} : {outs}",
            f"}} do {{ ^body({self.declare(second)}):",
        ]
        yielded, after = self.block(values + second[1:], depth, width, second[0])
        self.lines.append(f"{following} = arith.addi {second[0]}, %c1 : index")
        self.lines.append(f"scf.yield {following}, {yielded} : {ins} }}")

        def run(env):
            state = [env[name] for name in inits[1:]]
            for trip in itertools.count():
                state = before(env | dict(zip(first, [trip, *state], strict=True)))
                if trip == env[trips]:
                    return state
                state = after(env | dict(zip(second, [trip, *state], strict=True)))

        return self.define(results[1:], run)

    def declare(self, names):
        return ", ".join([f"{names[0]}: index", *(f"{name}: {self.type}" for name in names[1:])])

    def function(self, name, depth, count):
        """A function of an index and two matrices."""
        outer, parameters = self.lines, self.fresh(3)
        self.lines = [f"func.func {name}({self.declare(parameters)}) -> ({self.types(count)}) {{"]
        self.lines += [f"%c{k} = arith.constant {k} : index" for k in range(N + 1)]
        if depth and self.random.random() < 0.5:
            # So many calls keep a function with two callers from being inlined.
            self.lines += ["func.call @nothing() : () -> ()"] * 70
        returned, run = self.block(parameters[1:], depth, count, parameters[0])
        self.functions += [*self.lines, f"return {returned} : {self.types(count)} }}"]
        self.lines = outer
        return lambda *args: run({"%c0": 0, **dict(zip(parameters, args, strict=True))})

    def call(self, values, depth, count):
        name = "@" + next(self.names)[1:]
        callee = self.function(f"private {name}", depth, count)
        for _ in range(2):
            operands, results = (
                [self.index(), self.pick(values), self.pick(values)],
                self.fresh(count),
            )
            signature = f"(index, {self.types(2)}) -> ({self.types(count)})"
            call = f"func.call {name}({', '.join(operands)}) : {signature}"
            self.lines.append(f"{', '.join(results)} = {call}")
            values = values + self.define(results, lambda env, o=operands: callee(*map(env.get, o)))
        return values[-2 * count :]


def assign(names, values):
    return ", ".join(f"{name} = {value}" for name, value in zip(names, values, strict=True))


@pytest.mark.parametrize("shape", [f"{N}x{N}", "?x?"])
@pytest.mark.parametrize("seed", range(40))
def test_random_control_flow(seed, shape):
    writer = RandomFunction(seed, shape)
    expected = writer.function("@main", 0, 3)
    text = "\n".join(["func.func private @nothing() { return }", *writer.functions])
    compiled = mi.Program.parse(text).compile()
    a, b = np.random.default_rng(seed).integers(-9, 9, (2, N, N), np.int32)
    for i in range(N):
        np.testing.assert_array_equal(compiled(i, a, b), expected(i, a, b))
