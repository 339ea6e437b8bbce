"""Cache keys for the Python values that a trace depends on."""

import dataclasses
from decimal import Decimal

import numpy as np

from meshir._core.mesh import PartitionSpec


def exact_key(value: object) -> tuple[object, ...]:
    """Tells apart values that are equal but trace differently: 1, 1.0 and True, or 0.0 and -0.0.

    It looks inside tuples, frozen sets and dataclasses. Any other object is its own key.
    """
    kind = type(value)
    if kind in (str, int, bool):
        return kind, value
    if isinstance(value, float | complex | np.generic):
        array = np.asarray(value)
        return kind, array.dtype, array.tobytes()
    if isinstance(value, tuple | frozenset):
        return kind, *map(exact_key, value)
    if isinstance(value, Decimal | range | PartitionSpec):
        return kind, repr(value)
    if dataclasses.is_dataclass(kind):
        fields = [getattr(value, field.name, None) for field in dataclasses.fields(kind)]
        compared = [] if kind.__eq__ is object.__eq__ else filter(is_hashable, fields)
        return kind, value, *map(exact_key, compared)
    return kind, value


def is_hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True
