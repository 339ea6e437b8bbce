"""Follows the bounds of integers through elementwise ops, and folds what they settle.

That removes the wrapping and clamping that producers put around every index.
"""

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from meshir._core.types import BOOL, INT64, DType, bounds_of, is_float
from meshir._frontends.stablehlo.tensor import (
    Bounds,
    Constant,
    Counter,
    DeviceNumber,
    Progression,
    Tensor,
    splat,
    spread,
)
from meshir._ops.scalar import Scalar

COMPARISONS = {
    name.upper(): getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}
_ARITHMETIC = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}
# These have their extremes where their operands do.
_MONOTONIC: dict[str, Callable[..., int]] = {
    **_ARITHMETIC,
    "negate": operator.neg,
    "maximum": max,
    "minimum": min,
    "clamp": lambda low, x, high: min(max(x, low), high),
    "convert": lambda x: x,
}


def fits(bounds: Bounds, dtype: DType) -> bool:
    least, greatest = bounds_of(dtype)
    return least <= bounds[0] and bounds[1] <= greatest


def result_bounds(name: str, operands: Sequence[Tensor], dtype: DType) -> Bounds | None:
    """`None` if nothing is known, as when the op may overflow."""
    if name not in _MONOTONIC or any(map(is_float, (dtype, operands[0].dtype))):
        return None
    corners = list(
        itertools.starmap(_MONOTONIC[name], itertools.product(*[x.bounds for x in operands]))
    )
    bounds = min(corners), max(corners)
    return bounds if fits(bounds, dtype) else None


def decide(direction: str, a: Tensor, b: Tensor) -> bool | None:
    """The outcome of a comparison, if it is the same for all elements."""
    if is_float(a.dtype):
        return None
    least, greatest = a.bounds[0] - b.bounds[1], a.bounds[1] - b.bounds[0]
    gaps = (least, greatest, min(max(0, least), greatest))
    outcomes = {COMPARISONS[direction](gap, 0) for gap in gaps}
    return outcomes.pop() if len(outcomes) == 1 else None


def _unchanged(name: str, operands: Sequence[Tensor]) -> Tensor | None:
    """The operand that is the result."""
    if name == "clamp":
        low, x, high = operands
        return x if decide("LE", low, x) and decide("LE", x, high) else None
    if operands[0].dtype == BOOL:
        name = {"or": "maximum", "and": "minimum"}.get(name, name)
    if name in ("maximum", "minimum"):
        for a, b in itertools.permutations(operands):
            if decide("GE" if name == "maximum" else "LE", a, b):
                return a
    return None


def _symbolic(name: str, operands: Sequence[Tensor], dtype: DType, bounds: Bounds) -> Tensor | None:
    """The result as a progression, a counter or a constant, where one operand is that."""
    varying = [x for x in operands if x.number is None]
    if len(varying) != 1 or name not in (*_ARITHMETIC, "convert") or not fits(bounds, INT64):
        return None
    (x,) = varying

    def on(element: Any) -> Any:
        numbers = [element if each is x else each.bounds[0] for each in operands]
        if isinstance(element, Scalar):
            numbers = list(map(element.like, numbers))
        return _MONOTONIC[name](*numbers)

    if isinstance(x.source, Progression):
        first, second, last = (on(x.source.numbers[i]) for i in (0, 1, -1))
        step = second - first
        return x.with_source(Progression(range(first, last + step, step), dtype))
    if isinstance(x.source, Counter):
        return x.with_source(Counter(on(x.source.scalar), dtype), bounds)
    if isinstance(x.source, DeviceNumber) and name == "convert":
        return x.with_source(DeviceNumber(x.source.digits, dtype))
    if isinstance(x.source, Constant) and name == "convert":
        return x.with_source(Constant(x.source.array.astype(dtype)))
    return None


def fold(
    name: str, operands: Sequence[Tensor], dtype: DType, bounds: Bounds | None
) -> Tensor | None:
    """The result of an elementwise op, if it needs no op."""
    if is_float(operands[0].dtype):
        return None
    shape = max((x.shape for x in operands), key=len)
    if name in ("divide", "remainder") and isinstance(device := operands[0].source, DeviceNumber):
        low, high = operands[1].bounds
        if low == high and (parts := device.divmod(low)):
            return spread(operands[0].with_source(parts[name == "remainder"]), shape)
    if bounds and bounds[0] == bounds[1]:
        return splat(bounds[0], dtype, shape)
    result = _unchanged(name, operands) or (bounds and _symbolic(name, operands, dtype, bounds))
    return spread(result, shape) if result else None
