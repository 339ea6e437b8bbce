"""`linalg.generic`, and the other ops whose body computes one element.

The body is translated once, on values that have a dimension for each loop that they vary along:

    (i, j, k):  out[i, j] = max(out[i, j], a[i, k] + b[k, j])

reads `a` with the labels (i, k) and `b` with (k, j), adds them over (i, j, k), and reduces along k.
A sum of products is a `dot_general`. Only loops whose order matters become a `while`.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from meshir._core.errors import Error
from meshir._core.types import BOOL, INT64
from meshir._export import reader
from meshir._export.hlo import reductions
from meshir._export.hlo.indexing import Index, Run, is_inside, positions, read, write
from meshir._export.hlo.values import Sizes, Value, common_sizes, full, scalar, spread
from meshir._export.rules.arithmetic import ceil_divide, floor_divide
from meshir._export.rules.control import repeat
from meshir._export.translator import Translator, rule
from meshir.mlir import ir

# For each dimension of an operand, the loop that runs over it, or else an affine expression.
Subscripts = list[Any]

_KINDS = {"addf": "sum", "addi": "sum", "mulf": "product", "muli": "product"}
_KINDS |= {"maximumf": "max", "maxsi": "max", "minimumf": "min", "minsi": "min"}
_KINDS |= {"maxnumf": "maxnum", "minnumf": "minnum", "maxui": "umax", "minui": "umin"}
_KINDS |= {"andi": "bitwise_and", "ori": "bitwise_or", "xori": "bitwise_xor"}
# On i1, arith wraps around and reads true as -1.
_BOOL_KINDS = _KINDS | {"addi": "bitwise_xor", "maxsi": "bitwise_and", "minsi": "bitwise_or"}

_ON_ELEMENTS = {"linalg.index", "tensor.extract", "tensor.dim", "cf.assert", "mesh.wrap_index"}
_ON_ELEMENTS |= {"mesh.process_linear_index", "mesh.process_multi_index", "mesh.cluster_shape"}


def _is_straight(ops: Sequence[ir.Operation]) -> bool:
    """Whether the ops can run for many iterations at once."""
    return all(
        (op.name.startswith(("arith.", "math.", "ub.")) or op.name in _ON_ELEMENTS)
        and not any(isinstance(result.type, ir.ShapedType) for result in op.results)
        for op in ops
    )


def _subscripts(map: ir.AffineMap) -> Subscripts:
    if map.n_symbols:
        raise Error("an indexing map cannot have symbols")
    expressions = [x.maybe_downcast() for x in map.results]
    return [x.position if isinstance(x, ir.AffineDimExpr) else x for x in expressions]


def _evaluate(expression: Any, loops: Sequence[Index]) -> Value:
    if isinstance(expression, ir.AffineDimExpr):
        return positions(loops[expression.position])
    if isinstance(expression, ir.AffineConstantExpr):
        return scalar(expression.value, INT64)
    a, b = _evaluate(expression.lhs, loops), _evaluate(expression.rhs, loops)
    if isinstance(expression, ir.AffineAddExpr):
        return a + b
    if isinstance(expression, ir.AffineMulExpr):
        return a * b
    if isinstance(expression, ir.AffineModExpr):
        return a % b if a.bounds[0] >= 0 else a - floor_divide(a, b) * b
    return (floor_divide if isinstance(expression, ir.AffineFloorDivExpr) else ceil_divide)(a, b)


class _Accumulation(NamedTuple):
    """An output that `combiner` alone updates, with `term`, in any order."""

    combiner: ir.Operation
    kind: str
    term: ir.Value


def _has_one_use(value: ir.Value) -> bool:
    return len(list(value.uses)) == 1


def _producer(value: ir.Value, block: ir.Block) -> ir.Operation | None:
    if isinstance(value.owner, ir.Block) or value.owner.operation.block != block:
        return None
    return value.owner.operation


def _match_accumulation(total: ir.Value, yielded: ir.Value) -> _Accumulation | None:
    combiner = _producer(yielded, total.owner)
    if combiner is None or not (_has_one_use(total) and _has_one_use(yielded)):
        return None
    kinds = _BOOL_KINDS if reader.result_dtype(combiner) == BOOL else _KINDS
    terms = [operand for operand in combiner.operands if operand != total]
    kind = kinds.get(combiner.name.removeprefix("arith."))
    return _Accumulation(combiner, kind, terms[0]) if kind and len(terms) == 1 else None


class _Nest:
    """Loops around a body, which reads `operands` and writes the last `count` of them."""

    def __init__(
        self,
        translator: Translator,
        block: ir.Block,
        operands: Sequence[Value],
        maps: Sequence[Subscripts],
        count: int,
    ) -> None:
        self._translator, self._block = translator, block
        self._operands, self._maps = list(operands), maps
        *self._ops, terminator = (op.operation for op in block.operations)
        self._yielded = list(terminator.operands)
        self._first_output = len(operands) - count
        self._sizes: dict[int, int] = {}
        for x, subscripts in zip(operands, maps, strict=True):
            for loop, size in zip(subscripts, x.shape, strict=True):
                if isinstance(loop, int) and self._sizes.setdefault(loop, size) != size:
                    raise Error(f"the sizes {self._sizes[loop]} and {size} must be equal")
        self._sizes = dict(sorted(self._sizes.items()))
        self._runs = [Run(*loop) for loop in self._sizes.items()]

    def translate(self) -> list[Value]:
        outputs = self._operands[self._first_output :]
        if 0 in self._sizes.values():
            return outputs
        if not _is_straight(self._ops):
            return self._in_order(self._sizes)
        maps = self._maps[self._first_output :]
        # Iterations that differ along these loops write different elements of every output.
        apart = [loop for loop in self._sizes if all(map.count(loop) for map in _loops_of(maps))]
        ordered = {loop: size for loop, size in self._sizes.items() if loop not in apart}
        if not ordered:
            return self._step(self._runs, outputs)
        totals = list(self._block.arguments)[self._first_output :]
        found = [_match_accumulation(*pair) for pair in zip(totals, self._yielded, strict=False)]
        if len(found) < len(outputs) or None in found:
            return self._in_order(ordered)
        return self._accumulate([each for each in found if each])

    def _indices(self, number: int, loops: Sequence[Index]) -> list[Index]:
        indices = []
        for x, size in zip(self._maps[number], self._operands[number].shape, strict=True):
            index = loops[x] if isinstance(x, int) else _evaluate(x, loops)
            if isinstance(index, Value):
                self._translator.require(is_inside(index, size), "index {} is out of bounds", index)
            indices.append(index)
        return indices

    def _run_body(
        self, ops: Sequence[ir.Operation], loops: Sequence[Index], operands: Sequence[Value]
    ) -> None:
        pairs = zip(self._block.arguments, operands, strict=False)
        for number, (argument, x) in enumerate(pairs):
            if next(iter(argument.uses), None):
                self._translator.bind([argument], [read(x, self._indices(number, loops))])
        with self._translator.in_loops(loops):
            self._translator.run_ops(ops)

    def _step(self, loops: Sequence[Index], outputs: Sequence[Value]) -> list[Value]:
        """Runs the iterations that `loops` select, which do not depend on one another."""
        self._run_body(self._ops, loops, [*self._operands[: self._first_output], *outputs])
        elements = [self._translator[value] for value in self._yielded]
        return [
            write(output, self._indices(number, loops), element, are_distinct=True)
            for number, (output, element) in enumerate(
                zip(outputs, elements, strict=True), self._first_output
            )
        ]

    def _in_order(self, ordered: Sizes) -> list[Value]:
        def step(trip: Value, *outputs: Value) -> list[Value]:
            loops: list[Index] = list(self._runs)
            for loop, size in sorted(ordered.items(), reverse=True):
                loops[loop], trip = trip % size, trip / size
            return self._step(loops, outputs)

        count = scalar(math.prod(ordered.values()), INT64)
        return repeat(self._translator, count, self._operands[self._first_output :], step)

    def _accumulate(self, accumulations: list[_Accumulation]) -> list[Value]:
        ops = [op for op in self._ops if all(op != each.combiner for each in accumulations)]
        self._run_body(ops, self._runs, self._operands[: self._first_output])
        return [self._total(*each) for each in enumerate(accumulations, self._first_output)]

    def _total(self, number: int, accumulation: _Accumulation) -> Value:
        init, kept = self._operands[number], self._maps[number]
        term, kind = self._translator[accumulation.term], accumulation.kind
        if len(set(*_loops_of([kept]))) < len(kept):
            return write(init, self._indices(number, self._runs), spread(term, self._sizes), kind)
        init = init.labelled(kept)
        summed = {loop: size for loop, size in self._sizes.items() if loop not in kept}
        product = _producer(accumulation.term, self._block)
        if kind == "sum" and product and product.name in ("arith.mulf", "arith.muli"):
            a, b = (self._translator[factor] for factor in product.operands)
            # Where one factor has all the labels, there is no reuse for a matrix unit to exploit.
            is_matrix_product = len(common_sizes([a, b])) > max(len(a.labels), len(b.labels))
            if is_matrix_product and all(loop in a.labels and loop in b.labels for loop in summed):
                return spread(reductions.contract(a, b, summed, init), init.sizes).labelled()
        total = reductions.reduce(kind, spread(term, term.sizes | summed), summed, init)
        return spread(total, init.sizes).labelled()


def _loops_of(maps: Sequence[Subscripts]) -> list[list[int]]:
    return [[x for x in subscripts if isinstance(x, int)] for subscripts in maps]


@rule("linalg.generic", "linalg.map")
def _generic(translator: Translator, op: ir.Operation, *operands: Value) -> list[Value]:
    if op.name == "linalg.map":
        maps = [list(x.labels) for x in operands]
    else:
        if (attribute := op.attributes["indexing_maps"]) not in translator.memo:
            translator.memo[attribute] = [_subscripts(map.value) for map in attribute]
        maps = translator.memo[attribute]
    return _Nest(translator, op.regions[0].blocks[0], operands, maps, len(op.results)).translate()


@rule("linalg.index")
def _index(translator: Translator, op: ir.Operation) -> Value:
    assert translator.loops is not None
    return positions(translator.loops[reader.integer(op, "dim")])


def generate(translator: Translator, op: ir.Operation, shape: tuple[int, ...]) -> Value:
    """The tensor whose elements the region of `op` computes from their positions."""
    coordinates = [positions(Run(*each)).labelled() for each in enumerate(shape)]
    maps: list[Subscripts] = [*[[dim] for dim in range(len(shape))], list(range(len(shape)))]
    operands = [*coordinates, full(shape, 0, reader.result_dtype(op))]
    return _Nest(translator, op.regions[0].blocks[0], operands, maps, 1).translate()[0]
