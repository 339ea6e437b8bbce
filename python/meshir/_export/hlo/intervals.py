"""The range of an integer op's result, from those of its operands.

Ranges fold arithmetic on sizes, and prove most checks of an index needless. A program without
checks has no failure to return.
"""

import functools
import operator
from collections.abc import Callable

import numpy as np

from meshir._core.types import BOOL, DType

# The least and the greatest value.
Interval = tuple[int, int]


@functools.cache
def limits(dtype: DType) -> Interval:
    return (0, 1) if dtype == BOOL else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def fit(interval: Interval | None, dtype: DType) -> Interval:
    """The range after wrapping around to `dtype`."""
    least, greatest = limits(dtype)
    if interval is None:
        return least, greatest
    low, high = interval
    wrapped = (low - least) % (greatest - least + 1) + least
    return (wrapped, wrapped + high - low) if wrapped + high - low <= greatest else limits(dtype)


def union(*intervals: Interval) -> Interval:
    return min(low for low, _ in intervals), max(high for _, high in intervals)


def _at_corners(function: Callable[[int, int], int], a: Interval, b: Interval) -> Interval:
    corners = [function(x, y) for x in a for y in b]
    return min(corners), max(corners)


def _divide(a: Interval, b: Interval) -> Interval | None:
    return _at_corners(lambda x, y: -(-x // y) if x < 0 else x // y, a, b) if b[0] > 0 else None


def _remainder(a: Interval, b: Interval) -> Interval | None:
    if a[0] < 0 or b[0] <= 0:
        return None
    if b[0] == b[1] and a[0] // b[0] == a[1] // b[0]:
        return a[0] % b[0], a[1] % b[0]
    return 0, min(a[1], b[1] - 1)


def _bitwise(function: Callable[[int, int], int], a: Interval, b: Interval) -> Interval | None:
    are_flags = function is not operator.xor and min(*a, *b) >= 0 and max(*a, *b) <= 1
    if are_flags or (a[0] == a[1] and b[0] == b[1]):
        return _at_corners(function, a, b)
    return None


RULES: dict[str, Callable[..., Interval | None]] = {
    "add": functools.partial(_at_corners, operator.add),
    "subtract": functools.partial(_at_corners, operator.sub),
    "multiply": functools.partial(_at_corners, operator.mul),
    "maximum": functools.partial(_at_corners, max),
    "minimum": functools.partial(_at_corners, min),
    "divide": _divide,
    "remainder": _remainder,
    "and": functools.partial(_bitwise, operator.and_),
    "or": functools.partial(_bitwise, operator.or_),
    "xor": functools.partial(_bitwise, operator.xor),
    "not": lambda a: (~a[1], ~a[0]),
}


def compare(direction: str, a: Interval, b: Interval) -> Interval:
    if direction not in ("EQ", "NE"):
        holds = getattr(operator, direction.lower())
        return _at_corners(lambda x, y: int(holds(x, y)), a, b)
    if a[1] < b[0] or b[1] < a[0]:
        return (0, 0) if direction == "EQ" else (1, 1)
    if a[0] == a[1] == b[0] == b[1]:
        return (1, 1) if direction == "EQ" else (0, 0)
    return 0, 1
