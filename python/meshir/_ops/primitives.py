"""Constants and linalg ops: what the NumPy functions are made of."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from meshir._core.errors import Error
from meshir._core.types import DType, as_dtype, format_type
from meshir._ir.types import element_type
from meshir._ops.context import current_trace, i64_array, segment_sizes
from meshir._ops.scalar import Scalar, loop_index
from meshir._ops.tracer import Tracer, is_weak
from meshir.mlir import ir

Shape = tuple[int, ...]
# For each dimension of an operand, the loop that runs over it, or `None` to read position 0.
Loops = tuple[int | None, ...]


def as_constant(value: Any, dtype: DType | None = None) -> np.ndarray:
    """`value` as an array of a supported type. A Python integer must fit it."""
    if isinstance(value, np.ma.MaskedArray) and value.mask.any():
        raise Error("an array with masked elements cannot be traced; fill them first")
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            array = np.asarray(value, dtype if is_weak(value) else None)
            if array.dtype.kind == "O" and type(value) is int:
                raise OverflowError("it does not fit in 64 bits; pass a float")
            if array.dtype.kind in "OSU":
                raise TypeError("it is not numeric")
            own = as_dtype(array.dtype)
            return array.astype(own if dtype is None else dtype, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise Error(f"{value!r:.60} cannot be used as an array: {error}") from None


def _holds_tracer(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_tracer, value))
    return isinstance(value, Tracer)


def as_operand(value: Any) -> Any:
    """A tracer, a Python scalar or a NumPy array. Nothing is emitted for constants."""
    if type(value) in (Tracer, bool, int, float):
        return value
    return np.stack(value) if _holds_tracer(value) else as_constant(value)


def _without_repeats(array: np.ndarray) -> np.ndarray:
    """`array` with size 1 in each dimension along which it is broadcast."""
    return array[*[slice(None if stride else 1) for stride in array.strides], ...]


def lift(value: Any, dtype: DType | None = None) -> Tracer:
    """`value` in the trace, converted to `dtype` if that is given. Arrays are copied."""
    value = as_operand(value)
    if isinstance(value, Tracer):
        return value if dtype is None else cast(value, dtype)
    if isinstance(value, np.ndarray) and (core := _without_repeats(value)).size < value.size:
        core = as_constant(core, dtype)
        if core.size == 1:
            return full(value.shape, core.flat[0], core.dtype)
        x = lift(core)
        loops = broadcast_loops(x.shape, value.shape)
        return generic(lambda element: element, [x], [loops], value.shape, x.dtype)
    array = as_constant(value, dtype)
    if array.size == 0 or not any(array.strides):
        result = full(array.shape, array.flat[0] if array.size else 0, array.dtype)
        result.weak = dtype is None and is_weak(value)
        return result
    trace = current_trace()
    type = trace.type(array.shape, array.dtype)
    data = np.ascontiguousarray(array)
    if array.dtype.kind == "b":
        data = np.packbits(data, axis=None, bitorder="little")
    attribute = ir.DenseElementsAttr.get(data.view(f"u{data.itemsize}"), type=type)
    op = trace.emit("arith.constant", [], [type], {"value": attribute})
    return Tracer(op.result, array.shape, array.dtype)


def emit(
    name: str, operands: Sequence[ir.Value], shape: Shape, dtype: DType, **attributes: ir.Attribute
) -> Tracer:
    """An op without regions whose one result is a tensor."""
    trace = current_trace()
    op = trace.emit(name, operands, [trace.type(shape, dtype)], attributes)
    return Tracer(op.result, shape, dtype)


def empty(shape: Shape, dtype: DType) -> Tracer:
    return emit("tensor.empty", [], shape, dtype)


def emit_with_body(
    name: str,
    operands: Sequence[ir.Value],
    shape: Shape,
    dtype: DType,
    attributes: dict[str, ir.Attribute],
    argument_types: Sequence[ir.Type],
    body: Callable[..., Scalar],
) -> Tracer:
    """An op whose region yields one element: `body` of the block's arguments."""
    trace = current_trace()
    # This runs for most traced ops, so it does without context managers.
    outer = trace.point, trace.fixed_location
    trace.fixed_location = trace.location()
    try:
        op = trace.emit(name, operands, [trace.type(shape, dtype)], attributes, regions=1)
        block = trace.add_block(op.regions[0], argument_types)
        trace.point = ir.InsertionPoint(block)
        element = body(*block.arguments).cast(dtype)
        trace.emit(f"{name.partition('.')[0]}.yield", [element.value])
    finally:
        trace.point, trace.fixed_location = outer
    return Tracer(op.result, shape, dtype)


def _structured(
    name: str,
    inputs: Sequence[Tracer | Scalar],
    init: Tracer,
    attributes: dict[str, ir.Attribute],
    body: Callable[..., Scalar],
) -> Tracer:
    """A linalg op. `body` takes an element of each input and of `init`."""
    operands: list[Tracer | Scalar] = [*inputs, init]
    trace = current_trace()
    return emit_with_body(
        name,
        [x.value for x in operands],
        init.shape,
        init.dtype,
        attributes,
        [trace.cached(element_type, x.dtype) for x in operands],
        lambda *values: body(*[Scalar(v, x.dtype) for v, x in zip(values, operands, strict=True)]),
    )


def fill(shape: Shape, element: Scalar) -> Tracer:
    attributes = current_trace().cached(segment_sizes, 1, 1)
    init = empty(shape, element.dtype)
    return _structured("linalg.fill", [element], init, attributes, lambda x, _: x)


def full(shape: Shape, number: Any, dtype: DType) -> Tracer:
    return fill(shape, Scalar.constant(number, dtype))


def _generic_attributes(
    rank: int, maps: tuple[Loops, ...], reductions: int = 0
) -> dict[str, ir.Attribute]:
    def map_of(loops: Sequence[int | None]) -> ir.Attribute:
        zero = ir.AffineConstantExpr.get(0)
        results = [zero if loop is None else ir.AffineDimExpr.get(loop) for loop in loops]
        return ir.AffineMapAttr.get(ir.AffineMap.get(rank + reductions, 0, results))

    kinds = ["parallel"] * rank + ["reduction"] * reductions
    iterators = [ir.Attribute.parse(f"#linalg.iterator_type<{kind}>") for kind in kinds]
    return {
        "indexing_maps": ir.ArrayAttr.get([*map(map_of, maps), map_of(range(rank))]),
        "iterator_types": ir.ArrayAttr.get(iterators),
        **segment_sizes(len(maps), 1),
    }


def generic(
    body: Callable[..., Scalar],
    inputs: Sequence[Tracer],
    maps: Sequence[Loops],
    shape: Shape,
    dtype: DType,
) -> Tracer:
    """Computes each element from one of each input, with a loop per dimension of the result."""
    if 0 in shape:
        return full(shape, 0, dtype)
    attributes = current_trace().cached(_generic_attributes, len(shape), tuple(maps))
    init = empty(shape, dtype)
    return _structured("linalg.generic", inputs, init, attributes, lambda *xs: body(*xs[:-1]))


def accumulate(
    body: Callable[..., Scalar], inputs: Sequence[Tracer], maps: Sequence[Loops], init: Tracer
) -> Tracer:
    """Reduces into `init` over the loops past its rank. `body` takes the running element last."""
    reductions = len({loop for loops in maps for loop in loops} - {None, *range(init.ndim)})
    attributes = current_trace().cached(_generic_attributes, init.ndim, tuple(maps), reductions)
    return _structured("linalg.generic", inputs, init, attributes, body)


def broadcast_loops(operand: Shape, result: Shape, offset: int = 0) -> Loops:
    """Aligns `operand` with the end of `result`, whose first loop is `offset`."""
    sizes = enumerate(operand, len(result) - len(operand))
    return tuple([offset + loop if size == result[loop] else None for loop, size in sizes])


def broadcast_shapes(operands: Sequence[Any]) -> Shape:
    shapes = {getattr(x, "shape", ()) for x in operands} - {()}
    try:
        return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        types = " and ".join(format_type(x.shape, x.dtype) for x in operands if np.ndim(x))
        raise Error(
            f"{types} cannot be broadcast together: from the right, sizes must be equal or 1"
        ) from None


def elementwise(
    body: Callable[..., Scalar],
    operands: Sequence[Any],
    dtype: DType,
    operand_dtypes: Sequence[DType] | None = None,
) -> Tracer:
    """Maps `body` over broadcast operands, converted to `operand_dtypes` if those are given."""
    values = []
    for i, x in enumerate(map(as_operand, operands)):
        if not isinstance(x, Tracer):
            convert = lift if np.ndim(x) else as_constant
            x = convert(x, operand_dtypes[i] if operand_dtypes else None)
        values.append(x)
    inputs = [x for x in values if isinstance(x, Tracer)]
    shape = broadcast_shapes(inputs)

    def convert_and_apply(*elements: Scalar) -> Scalar:
        pending = iter(elements)
        scalars = [
            next(pending) if isinstance(x, Tracer) else Scalar.constant(x, x.dtype) for x in values
        ]
        return body(*(map(Scalar.cast, scalars, operand_dtypes) if operand_dtypes else scalars))

    maps = [broadcast_loops(x.shape, shape) for x in inputs]
    return generic(convert_and_apply, inputs, maps, shape, dtype)


def cast(x: Tracer, dtype: DType) -> Tracer:
    if x.dtype != dtype:
        return elementwise(lambda element: element, [x], dtype)
    return Tracer(x.value, x.shape, dtype) if x.weak else x


def check_fits(x: Any, dtype: DType) -> Any:
    """Returns `x`. If it stands for a Python integer, the run fails unless that fits `dtype`."""
    is_integer = isinstance(x, Tracer) and x.weak and x.dtype.kind in "iu"
    if not is_integer or dtype.kind not in "iu" or dtype == x.dtype:
        return x
    trace, limits = current_trace(), np.iinfo(dtype)
    if id(x) in trace.positions:
        # The call checks this one, and can name its value.
        trace.narrowed.add((trace.positions[id(x)], dtype))
    else:
        number = Scalar.extract(x.value, x.dtype)
        own = np.iinfo(x.dtype)
        fits = (number >= max(limits.min, own.min)) & (number <= min(limits.max, own.max))
        fits.require(f"a Python integer is out of bounds for {dtype.name}")
    return x


def iota(shape: Shape, dimension: int, dtype: DType) -> Tracer:
    return generic(lambda: Scalar.from_index(loop_index(dimension)), [], [], shape, dtype)


def permute(x: Tracer, order: Sequence[int]) -> Tracer:
    if list(order) == list(range(x.ndim)):
        return x
    init = empty(tuple(x.shape[i] for i in order), x.dtype)
    attributes = {"permutation": i64_array(order)}
    return _structured("linalg.transpose", [x], init, attributes, lambda element, _: element)


def reduce(
    combine: Callable[[Scalar, Scalar], Scalar], x: Tracer, axes: Sequence[int], identity: Any
) -> Tracer:
    """Drops `axes`. The partitioner can split them if `combine` is a single arith op."""
    if not axes:
        return x
    init = full(tuple(n for i, n in enumerate(x.shape) if i not in axes), identity, x.dtype)
    if x.size == 0:
        return init
    return _structured("linalg.reduce", [x], init, {"dimensions": i64_array(sorted(axes))}, combine)
