"""Loops and branches. Outside a trace they run on NumPy, so a function is its own reference."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from meshir._errors import Error
from meshir._trace.context import active_trace, current_trace
from meshir._trace.indexing import as_integer_scalar
from meshir._trace.primitives import as_constant, fill, full, lift
from meshir._trace.region import join
from meshir._trace.scalar import BOOL, INT64, Scalar, index_constant
from meshir._trace.shapes import insert_slice, slice_along, with_shape
from meshir._trace.tracer import Tracer, is_weak
from meshir._trace.tree import flatten, flatten_like, paths, unflatten
from meshir._trace.ufuncs import result_type
from meshir._types import format_type
from meshir.mlir import ir


def _like(model: Tracer, value: ir.Value) -> Tracer:
    return Tracer(value, model.shape, model.dtype, model.weak)


def _types(tracers: Sequence[Tracer]) -> list[ir.Type]:
    return [current_trace().type(x.shape, x.dtype) for x in tracers]


def _common_type(first: Tracer, second: Tracer, mismatch: str) -> tuple[Any, bool]:
    """The dtype and weakness that both can take. Only Python scalars may change theirs."""
    dtype = result_type(first, second) if first.weak or second.weak else first.dtype
    if first.shape != second.shape or any(x.dtype != dtype for x in (first, second) if not x.weak):
        raise Error(mismatch.format(*[format_type(x.shape, x.dtype) for x in (first, second)]))
    return dtype, first.weak and second.weak


def _names(structure: Any, root: str) -> list[str]:
    """The paths of leaves, fit for `str.format`."""
    return [path.replace("{", "{{").replace("}", "}}") for path in paths(structure, root)]


class _Carry:
    """The state of a loop. Python scalars and manual types in it widen to what the body gives."""

    def __init__(self, init: Any) -> None:
        leaves, self._structure = flatten(init)
        self.inits = [lift(leaf) for leaf in leaves]
        self._wanted = [(x.dtype, x.weak) for x in self.inits]
        self._trace = current_trace()
        self._region = self._trace.scope.region
        self._states = [self._region.states(x.value) for x in self.inits] if self._region else []
        self._queries = 0
        self._has_widened = False

    def enter(self, arguments: Sequence[ir.Value]) -> Any:
        """The carry as a block with these arguments sees it."""
        self._queries = self._trace.type_queries
        if self._region:
            for argument, states in zip(arguments, self._states, strict=True):
                self._region.assume(argument, states)
        return self.wrap(arguments)

    def wrap(self, values: Any) -> Any:
        return unflatten(self._structure, map(_like, self.inits, values))

    def close(self, result: Any) -> list[ir.Value]:
        """The values to yield, given what the body returned."""
        leaves = flatten_like(self._structure, result, "the returned carry")
        values = []
        for i, name in enumerate(_names(self._structure, "the carry")):
            mismatch = name + " enters the loop as {} but comes back as {}; they must be equal"
            leaf = lift(leaves[i])
            self._wanted[i] = _common_type(self.inits[i], leaf, mismatch)
            values.append(lift(leaf, self._wanted[i][0]).value)
        # The verifier widens by itself; only `typeof` could have seen a type too narrow.
        if self._region and self._queries != self._trace.type_queries:
            widened = list(map(join, self._states, map(self._region.states, values)))
            self._has_widened, self._states = widened != self._states, widened
        return values

    def promote(self) -> bool:
        """Converts the initial values as `close` found. If any changes, trace the body again."""
        changed, self._has_widened = self._has_widened, False
        for i, (dtype, weak) in enumerate(self._wanted):
            if (self.inits[i].dtype, self.inits[i].weak) != (dtype, weak):
                x = lift(self.inits[i], dtype)
                self.inits[i], changed = Tracer(x.value, x.shape, dtype, weak), True
        return changed


def _finish(name: str, operands: list[ir.Value], types: Any, blocks: list[ir.Block]) -> Any:
    op = current_trace().emit(name, operands, types, regions=len(blocks))
    for block, region in zip(blocks, op.regions, strict=True):
        block.append_to(region)
    return list(op.results)


def _finish_for(lower: Any, upper: Any, inits: list[Tracer], body: ir.Block) -> list[ir.Value]:
    def as_index(x: Any) -> ir.Value:
        if isinstance(x, Tracer):
            return Scalar.extract(x.value, x.dtype).to_index()
        return index_constant(int(as_constant(x, INT64)))

    operands = [*map(as_index, (lower, upper, 1)), *[x.value for x in inits]]
    return _finish("scf.for", operands, _types(inits), [body])


def _truth(value: Any, what: str) -> Any:
    """An `i1` in a trace, else a bool."""
    leaf = flatten_like(None, value, what)[0]
    x = lift(leaf) if active_trace() else as_constant(leaf)
    if x.shape:
        raise Error(f"{what} must be a scalar, not {format_type(x.shape, x.dtype)}")
    return Scalar.extract(x.value, x.dtype).cast(BOOL).value if isinstance(x, Tracer) else bool(x)


def _copied(tree: Any) -> Any:
    """On NumPy `a += b` writes to `a`, which a traced body would leave alone."""
    leaves, structure = flatten(tree)
    return unflatten(structure, [x if is_weak(x) else np.copy(x, subok=True) for x in leaves])


def _require_callable(**functions: Any) -> None:
    for name, function in functions.items():
        if not callable(function):
            raise Error(f"{name} must be a function, not {function!r}")


def fori_loop(
    lower: Any,
    upper: Any,
    body_fun: Callable[[Any, Any], Any],
    init_val: Any,
    *,
    unroll: Any = None,
) -> Any:
    """`for i in range(lower, upper): val = body_fun(i, val)`. `unroll` has no effect."""
    _require_callable(body_fun=body_fun)
    bounds = [as_integer_scalar(x, "a loop's bound") for x in (lower, upper)]
    weak = is_weak(lower) and is_weak(upper)
    dtype = INT64 if weak else result_type(lower, upper)
    if (trace := active_trace()) is None:
        value = _copied(init_val)
        for i in range(*bounds):
            value = body_fun(i if weak else dtype.type(i), value)
        return value

    carry = _Carry(init_val)
    with trace.drafts() as draft:
        while True:
            with trace.inside(draft([ir.IndexType.get(), *_types(carry.inits)])) as body:
                position, *state = body.arguments
                if region := trace.scope.region:
                    region.assume(position, region.states(lift(bounds[0]).value))
                index = fill((), Scalar.from_index(position).cast(dtype))
                index.weak = weak
                trace.emit("scf.yield", carry.close(body_fun(index, carry.enter(state))))
            if not carry.promote():
                return carry.wrap(_finish_for(bounds[0], bounds[1], carry.inits, body))


def while_loop(
    cond_fun: Callable[[Any], Any], body_fun: Callable[[Any], Any], init_val: Any
) -> Any:
    """`while cond_fun(val): val = body_fun(val)`."""
    _require_callable(cond_fun=cond_fun, body_fun=body_fun)
    if (trace := active_trace()) is None:
        value = _copied(init_val)
        while _truth(cond_fun(value), "the result of cond_fun"):
            value = body_fun(value)
        return value

    carry = _Carry(init_val)
    with trace.drafts() as draft:
        while True:
            with trace.inside(draft(_types(carry.inits))) as body:
                trace.emit("scf.yield", carry.close(body_fun(carry.enter(body.arguments))))
            if not carry.promote():
                break
        with trace.inside(draft(_types(carry.inits))) as test:
            goes_on = _truth(cond_fun(carry.enter(test.arguments)), "the result of cond_fun")
            trace.emit("scf.condition", [goes_on, *test.arguments])
        inits = [x.value for x in carry.inits]
        return carry.wrap(_finish("scf.while", inits, _types(carry.inits), [test, body]))


def cond(
    pred: Any, true_fun: Callable[..., Any], false_fun: Callable[..., Any], *operands: Any
) -> Any:
    """`true_fun(*operands) if pred else false_fun(*operands)`."""
    _require_callable(true_fun=true_fun, false_fun=false_fun)
    condition = _truth(pred, "the predicate of cond")
    if (trace := active_trace()) is None:
        return (true_fun if condition else false_fun)(*_copied(operands))

    leaves, structure = flatten(operands)
    arguments = [lift(leaf) for leaf in leaves]
    with trace.drafts() as draft:
        with trace.inside(draft([])) as then:
            leaves, returned = flatten(true_fun(*unflatten(structure, arguments)))
            if_true = [(x, x.value) for x in map(lift, leaves)]
        with trace.inside(draft([])) as otherwise:
            result = false_fun(*unflatten(structure, arguments))
            leaves = flatten_like(returned, result, "the result of false_fun")
            if_false = [(x, x.value) for x in map(lift, leaves)]

        mismatch = " is {} from true_fun but {} from false_fun; they must be equal"
        pairs = zip(if_true, if_false, _names(returned, "the result"), strict=True)
        common = [_common_type(a, b, name + mismatch) for (a, _), (b, _), name in pairs]
        for block, results in ((then, if_true), (otherwise, if_false)):
            with trace.inside(block):
                outs = [lift(_like(*x), t[0]) for x, t in zip(results, common, strict=True)]
                trace.emit("scf.yield", [x.value for x in outs])
        values = _finish("scf.if", [condition], _types(outs), [then, otherwise])
    typed = zip(values, outs, common, strict=True)
    return unflatten(returned, [Tracer(value, x.shape, *type) for value, x, type in typed])


def _scan_length(arrays: list[Any], length: Any) -> int:
    lengths = {x.shape[0] if x.shape else None for x in arrays}
    if length is not None:
        lengths.add(int(as_integer_scalar(length, "the length of a scan")))
    if len(lengths) != 1 or (found := lengths.pop()) is None or found < 0:
        types = ", ".join(format_type(x.shape, x.dtype) for x in arrays)
        raise Error(f"scan needs one length, but xs holds [{types}] and length is {length}")
    return found


def _pair(result: Any) -> Any:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise Error(f"the function of a scan must return a pair (carry, y), not {result!r:.60}")
    return result


def _scan_on_numpy(f: Any, carry: Any, arrays: list[Any], structure: Any, order: range) -> Any:
    rows: list[Any] = []
    returned = None
    for i in order:
        carry, y = _pair(f(carry, _copied(unflatten(structure, [x[i] for x in arrays]))))
        returned = returned if rows else flatten(y)[1]
        rows.append(_copied(flatten_like(returned, y, "y")))
    if rows:
        columns = zip(*rows[:: order.step], strict=True)
        return carry, unflatten(returned, map(np.stack, columns))
    # Only a call tells the types of the empty results.
    zeros = unflatten(structure, [np.zeros(x.shape[1:], x.dtype) for x in arrays])
    leaves, returned = flatten(_pair(f(_copied(carry), zeros))[1])
    return carry, unflatten(returned, [np.asarray(y)[None][:0] for y in leaves])


def _row(x: Tracer, position: ir.Value) -> Tracer:
    if x.size == 0:
        return full(x.shape[1:], 0, x.dtype)
    return with_shape(slice_along(x, 0, position, 1), x.shape[1:])


def _store_row(body: ir.Block, y: Tracer, position: ir.Value, length: int) -> ir.Value:
    """Adds a stack of `length` rows to the loop's state, and puts `y` in it."""
    trace, shape = current_trace(), (length, *y.shape)
    stack = Tracer(body.add_argument(trace.type(shape, y.dtype), trace.location()), shape, y.dtype)
    if length:
        stack = insert_slice(stack, with_shape(y, (1, *y.shape)), [position, *[0] * y.ndim])
    return stack.value


def scan(
    f: Callable[[Any, Any], Any],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: Any = 1,
) -> tuple[Any, Any]:
    """Runs `carry, y = f(carry, x)` over the rows of `xs`; returns the carry and the stacked `y`.

    `unroll` has no effect.
    """
    _require_callable(f=f)
    leaves, structure = flatten(xs)
    if (trace := active_trace()) is None:
        arrays = [np.asanyarray(leaf) for leaf in leaves]
        order = range(_scan_length(arrays, length))[:: -1 if reverse else 1]
        return _scan_on_numpy(f, _copied(init), arrays, structure, order)

    inputs = [lift(leaf) for leaf in leaves]
    length, carry = _scan_length(inputs, length), _Carry(init)
    with trace.drafts() as draft:
        while True:
            with trace.inside(draft([ir.IndexType.get(), *_types(carry.inits)])) as body:
                at, *state = body.arguments
                if reverse:
                    at = (Scalar.constant(length - 1, INT64) - Scalar.from_index(at)).to_index()
                x = unflatten(structure, [_row(x, at) for x in inputs])
                result, y = _pair(f(carry.enter(state), x))
                leaves, returned = flatten(y)
                rows = [lift(leaf) for leaf in leaves]
                stored = [_store_row(body, row, at, length) for row in rows]
                trace.emit("scf.yield", [*carry.close(result), *stored])
            if not carry.promote():
                break
        stacks = [full((length, *row.shape), 0, row.dtype) for row in rows]
        values = _finish_for(0, length, [*carry.inits, *stacks], body)
    ys = unflatten(returned, map(_like, stacks, values[len(carry.inits) :]))
    return carry.wrap(values), ys
