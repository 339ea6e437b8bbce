"""Tensors whose dimensions have labels, and elementwise ops that broadcast by label.

A whole tensor's labels are 0, 1, 2 and so on. In the body of a `linalg.generic` they are loops: a
value has a dimension for each loop that it varies along, so one op computes it for all iterations.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters.mlir import dtype_to_ir_type

from meshir._core.errors import Error
from meshir._core.types import BOOL, DType, Shape, is_float
from meshir._export.hlo import intervals
from meshir._export.hlo.intervals import Interval

Labels = tuple[int, ...]
# The size that goes with each label, in order.
Sizes = Mapping[int, int]


def _operator(name: str) -> Callable[["Value", "Value | float"], "Value"]:
    return lambda self, other: apply(name, self, other)


def _comparison(direction: str) -> Callable[["Value", "Value | float"], "Value"]:
    return lambda self, other: compare(direction, self, other)


@dataclasses.dataclass(frozen=True, eq=False)
class Value:
    """Operators are StableHLO's: `/` truncates integers. The other operand may be a number."""

    # `None` for one number throughout, which is written only where an op uses it.
    written: ir.Value | None
    shape: Shape
    dtype: DType
    labels: Labels
    # Integers always have bounds. Floats have them only if they are one constant.
    bounds: Any

    @property
    def ssa(self) -> ir.Value:
        if self.written is not None:
            return self.written
        number = emit("constant", [], (), self.dtype, value=np.array(self.bounds[0], self.dtype))
        if self.shape:
            number = emit(
                "broadcast_in_dim", [number], self.shape, self.dtype, broadcast_dimensions=[]
            )
        return number.ssa

    @property
    def sizes(self) -> dict[int, int]:
        return dict(zip(self.labels, self.shape, strict=True))

    @property
    def number(self) -> Any:
        """What every element is known to be, or `None`."""
        return self.bounds[0] if self.bounds and self.bounds[0] == self.bounds[1] else None

    def labelled(self, labels: Sequence[int] | None = None) -> "Value":
        labels = range(len(self.shape)) if labels is None else labels
        return dataclasses.replace(self, labels=tuple(labels))

    def within(self, bounds: Interval) -> "Value":
        """The same integers, which the caller knows to lie in `bounds`."""
        if bounds[0] == bounds[1]:
            return full(self.sizes, bounds[0], self.dtype)
        return dataclasses.replace(self, bounds=bounds)

    def __neg__(self) -> "Value":
        return apply("negate", self) if is_float(self.dtype) else apply("subtract", 0, self)

    def __invert__(self) -> "Value":
        return apply("not", self)

    __add__, __sub__, __mul__ = _operator("add"), _operator("subtract"), _operator("multiply")
    __truediv__, __mod__ = _operator("divide"), _operator("remainder")
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lshift__, __rshift__ = _operator("shift_left"), _operator("shift_right_logical")
    maximum, minimum = _operator("maximum"), _operator("minimum")
    __eq__ = _comparison("EQ")  # type: ignore[assignment]
    __ne__ = _comparison("NE")  # type: ignore[assignment]
    __lt__, __le__ = _comparison("LT"), _comparison("LE")
    __gt__, __ge__ = _comparison("GT"), _comparison("GE")


def tensor_type(shape: Shape, dtype: DType) -> ir.Type:
    return ir.RankedTensorType.get(shape, dtype_to_ir_type(dtype))


def wrap(ssa: ir.Value, shape: Shape, dtype: DType, bounds: Any = None) -> Value:
    bounds = bounds if is_float(dtype) else intervals.fit(bounds, dtype)
    return Value(ssa, tuple(shape), dtype, tuple(range(len(shape))), bounds)


def as_attribute(value: Any) -> ir.Attribute:
    if isinstance(value, ir.Attribute):
        return value
    if isinstance(value, bool):
        return ir.BoolAttr.get(value)
    if isinstance(value, int):
        return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), value)
    if isinstance(value, str):
        return ir.StringAttr.get(value)
    if isinstance(value, dict):
        return ir.DictAttr.get({key: as_attribute(each) for key, each in value.items()})
    if isinstance(value, np.ndarray):
        type = dtype_to_ir_type(value.dtype)
        return ir.DenseElementsAttr.get(np.ascontiguousarray(value), type=type, shape=value.shape)
    return ir.DenseI64ArrayAttr.get(list(value))


def create(
    op: str,
    operands: Sequence[Value],
    types: Sequence[tuple[Shape, DType]] = (),
    regions: int = 0,
    **attributes: object,
) -> tuple[ir.Operation, list[Value]]:
    """An op with empty regions, and its results. Its dialect is StableHLO unless `op` has one."""
    created = ir.Operation.create(
        op if "." in op else f"stablehlo.{op}",
        [tensor_type(*type) for type in types],
        [operand.ssa for operand in operands],
        {key: as_attribute(value) for key, value in attributes.items()},
        regions=regions,
    )
    return created, [wrap(ssa, *type) for ssa, type in zip(created.results, types, strict=True)]


def emit(
    op: str, operands: Sequence[Value], shape: Shape, dtype: DType, **attributes: Any
) -> Value:
    return create(op, operands, [(shape, dtype)], **attributes)[1][0]


def move(op: str, x: Value, shape: Shape, *indices: Value, **attributes: Any) -> Value:
    """An op whose result holds only elements of `x`."""
    if x.written is None:
        return dataclasses.replace(x, shape=shape).labelled()
    moved = emit(op, [x, *indices], shape, x.dtype, **attributes)
    return dataclasses.replace(moved, bounds=x.bounds)


def types_of(values: Sequence[Value]) -> list[tuple[Shape, DType]]:
    return [(x.shape, x.dtype) for x in values]


def define(region: ir.Region, dtypes: Sequence[DType], function: Callable[..., Value]) -> None:
    """Fills the region of a reduction or a sort with a function of scalars."""
    block = ir.Block.create_at_start(region, [tensor_type((), dtype) for dtype in dtypes])
    with ir.InsertionPoint(block):
        arguments = [wrap(ssa, (), t) for ssa, t in zip(block.arguments, dtypes, strict=True)]
        create("return", [function(*arguments)])


def scalar(number: float, dtype: DType) -> Value:
    """An integer wraps around."""
    if is_float(dtype):
        return Value(None, (), dtype, (), (float(np.array(number, dtype)),) * 2)
    return Value(None, (), dtype, (), intervals.fit((int(number), int(number)), dtype))


def constant(array: np.ndarray) -> Value:
    if not array.ndim:
        return scalar(array.item(), array.dtype)
    has_bounds = array.size and not is_float(array.dtype)
    ssa = emit("constant", [], array.shape, array.dtype, value=array).ssa
    bounds = (int(array.min()), int(array.max())) if has_bounds else None
    return wrap(ssa, array.shape, array.dtype, bounds)


def spread(x: Value, sizes: Sizes) -> Value:
    """Transposes and broadcasts `x` to the labels of `sizes`, which include its own."""
    labels, shape = tuple(sizes), tuple(sizes.values())
    if x.labels == labels:
        return x
    if len(x.labels) == len(labels):
        order = [x.labels.index(label) for label in labels]
        return move("transpose", x, shape, permutation=order).labelled(labels)
    x = spread(x, {label: size for label, size in sizes.items() if label in x.labels})
    dims = [labels.index(label) for label in x.labels]
    return move("broadcast_in_dim", x, shape, broadcast_dimensions=dims).labelled(labels)


def full(sizes: Sizes | Shape, number: float, dtype: DType) -> Value:
    sizes = sizes if isinstance(sizes, Mapping) else dict(enumerate(sizes))
    return spread(scalar(number, dtype), sizes)


def common_sizes(values: Sequence[Value]) -> dict[int, int]:
    """All their labels: in the order of a value that has them all, or else ascending."""
    sizes: dict[int, int] = {}
    for x in sorted(values, key=lambda x: -len(x.labels)):
        for label, size in x.sizes.items():
            if sizes.setdefault(label, size) != size:
                raise Error(f"the sizes {sizes[label]} and {size} must be equal")
    is_covered = any(len(x.labels) == len(sizes) for x in values)
    return sizes if is_covered else dict(sorted(sizes.items()))


def align(*values: Value) -> list[Value]:
    sizes = common_sizes(values)
    return [spread(x, sizes) for x in values]


def _lift(*operands: Value | float) -> list[Value]:
    dtype = next(x.dtype for x in operands if isinstance(x, Value))
    return [x if isinstance(x, Value) else scalar(x, dtype) for x in operands]


def _elementwise(
    op: str, operands: Sequence[Value], dtype: DType, bounds: Interval | None, **attributes: Any
) -> Value:
    sizes = common_sizes(operands)
    if bounds and bounds[0] == bounds[1]:
        return full(sizes, bounds[0], dtype)
    shape, aligned = tuple(sizes.values()), [spread(x, sizes) for x in operands]
    ssa = emit(op, aligned, shape, dtype, **attributes).ssa
    return wrap(ssa, shape, dtype, bounds).labelled(tuple(sizes))


_RIGHT_IDENTITIES = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1, "or": 0, "xor": 0}


def apply(op: str, *operands: Value | float) -> Value:
    """An elementwise op whose operands and result all have one dtype."""
    values = _lift(*operands)
    dtype, bounds = values[0].dtype, None
    if op in intervals.RULES and not is_float(dtype):
        bounds = intervals.RULES[op](*[x.bounds for x in values])
        if op in _RIGHT_IDENTITIES and values[1].number == _RIGHT_IDENTITIES[op]:
            return align(*values)[0]
    return _elementwise(op, values, dtype, bounds)


def compare(direction: str, *operands: Value | float) -> Value:
    a, b = _lift(*operands)
    bounds = None if is_float(a.dtype) else intervals.compare(direction, a.bounds, b.bounds)
    attribute = stablehlo.ComparisonDirectionAttr.get(direction)
    return _elementwise("compare", [a, b], BOOL, bounds, comparison_direction=attribute)


def select(condition: Value, if_true: Value | float, if_false: Value | float) -> Value:
    a, b = _lift(if_true, if_false)
    if condition.number is not None:
        return spread(a if condition.number else b, common_sizes([a, b, condition]))
    bounds = None if is_float(a.dtype) else intervals.union(a.bounds, b.bounds)
    return _elementwise("select", [condition, a, b], a.dtype, bounds)


def convert(x: Value, dtype: DType) -> Value:
    """Integers wrap around, and a boolean is whether the number is not zero."""
    if x.dtype == dtype:
        return x
    if dtype == BOOL:
        return x != 0
    return _elementwise("convert", [x], dtype, _integer_bounds(x, dtype))


def bitcast(x: Value, dtype: DType) -> Value:
    """The same bits as `dtype`, which has their width."""
    if x.dtype == dtype:
        return x
    return _elementwise("bitcast_convert", [x], dtype, _integer_bounds(x, dtype))


def _integer_bounds(x: Value, dtype: DType) -> Interval | None:
    return None if is_float(x.dtype) or is_float(dtype) else x.bounds


def signed(x: Value) -> Value:
    """The bits of a number as a signed integer. A boolean stays one."""
    return x if x.dtype == BOOL else bitcast(x, np.dtype(f"i{x.dtype.itemsize}"))


def unsigned(x: Value) -> Value:
    return x if x.dtype == BOOL else bitcast(x, np.dtype(f"u{x.dtype.itemsize}"))


def sign_extend(x: Value, dtype: DType) -> Value:
    """`convert`, but true is -1."""
    return -convert(x, dtype) if x.dtype == BOOL else convert(x, dtype)
