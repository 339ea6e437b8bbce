"""Loops and branches. Outside a trace they run on NumPy, so a function is its own reference."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from meshir._core.errors import Error
from meshir._core.tree import flatten, flatten_like, paths, unflatten
from meshir._core.types import DType, format_type
from meshir._frontends.numpy.carry import Carry, common_type, convert, is_known_to_fit, like
from meshir._frontends.numpy.indexing import as_integer_scalar
from meshir._frontends.numpy.shapes import insert_slice, slice_along, with_shape
from meshir._frontends.numpy.ufuncs import result_type
from meshir._ops.context import active_trace, current_trace
from meshir._ops.primitives import as_constant, check_fits, fill, full, lift
from meshir._ops.scalar import BOOL, INT64, UINT64, Scalar, index_constant
from meshir._ops.tracer import Tracer, is_weak
from meshir.mlir import ir


def _types(tracers: Sequence[Tracer]) -> list[ir.Type]:
    return [current_trace().type(x.shape, x.dtype) for x in tracers]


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


def _needs_uint64(bound: Any) -> bool:
    return bound.dtype == UINT64 if isinstance(bound, Tracer) else bound >= 2**63


def _trip_count(lower: Any, upper: Any) -> Any:
    """For bounds that an `index`, which is signed, may not hold."""
    most = np.iinfo(INT64).max
    if not isinstance(lower, Tracer) and not isinstance(upper, Tracer):
        return min(max(upper - lower, 0), most)
    span = lift(lift(upper), UINT64) - lift(lift(lower), UINT64)
    return np.where(np.less(lower, upper), np.minimum(span, most), 0)


def _loop_index(position: ir.Value, origin: Any, dtype: DType, may_overflow: bool) -> Tracer:
    """`position` as `dtype`, counted from `origin` if there is one."""
    index = Scalar.from_index(position)
    if origin is not None:
        index = index.cast(origin.dtype) + Scalar.extract(origin.value, origin.dtype)
    if may_overflow:
        check_fits(Tracer(fill((), index).value, (), index.dtype, weak=True), dtype)
    return fill((), index.cast(dtype))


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

    may_overflow = not weak and any(
        is_weak(x) and not is_known_to_fit(x, dtype) for x in (lower, upper)
    )
    origin = None
    if any(map(_needs_uint64, bounds)):
        dtype = UINT64 if weak else dtype
        is_unsigned = is_known_to_fit(bounds[0], UINT64)
        origin, bounds = lift(bounds[0], UINT64 if is_unsigned else None), [0, _trip_count(*bounds)]
    carry = Carry(init_val)
    with trace.drafts() as draft:
        while True:
            with trace.inside(draft([ir.IndexType.get(), *_types(carry.inits)])) as body:
                position, *state = body.arguments
                if region := trace.scope.region:
                    region.assume(position, region.states(lift(bounds[0]).value))
                index = _loop_index(position, origin, dtype, may_overflow)
                index.weak = weak
                trace.emit("scf.yield", carry.close(body_fun(index, carry.enter(state))))
            if carry.settle(body):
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

    carry = Carry(init_val)
    with trace.drafts() as draft:
        while True:
            with trace.inside(draft(_types(carry.inits))) as body:
                trace.emit("scf.yield", carry.close(body_fun(carry.enter(body.arguments))))
            if carry.settle(body):
                break
        with trace.inside(draft(_types(carry.inits))) as test:
            goes_on = _truth(cond_fun(carry.enter(test.arguments)), "the result of cond_fun")
            trace.emit("scf.condition", [goes_on, *test.arguments])
        inits = [x.value for x in carry.inits]
        return carry.wrap(_finish("scf.while", inits, _types(carry.inits), [test, body]))


def _branch_results(leaves: list[Any]) -> list[tuple[Tracer, ir.Value, Any]]:
    """Each leaf lifted, its value, which outlives the branch's scope, and the leaf itself."""
    return [(x := lift(leaf), x.value, leaf) for leaf in leaves]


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
            if_true = _branch_results(leaves)
        with trace.inside(draft([])) as otherwise:
            result = false_fun(*unflatten(structure, arguments))
            leaves = flatten_like(returned, result, "the result of false_fun")
            if_false = _branch_results(leaves)

        mismatch = "is {} from true_fun but {} from false_fun"
        pairs = zip(if_true, if_false, paths(returned, "the result"), strict=True)
        common = [common_type(a[0], b[0], name, mismatch) for a, b, name in pairs]
        for block, results in ((then, if_true), (otherwise, if_false)):
            with trace.inside(block):
                outs = [
                    convert(like(x, value), dtype, leaf)
                    for (x, value, leaf), (dtype, _) in zip(results, common, strict=True)
                ]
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
    length, carry = _scan_length(inputs, length), Carry(init)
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
                outputs = [row.value for row in rows]
                stored = [_store_row(body, row, at, length) for row in rows]
                trace.emit("scf.yield", [*carry.close(result), *stored])
            if carry.settle(body, outputs):
                break
        stacks = [full((length, *row.shape), 0, row.dtype) for row in rows]
        values = _finish_for(0, length, [*carry.inits, *stacks], body)
    ys = unflatten(returned, map(like, stacks, values[len(carry.inits) :]))
    return carry.wrap(values), ys
