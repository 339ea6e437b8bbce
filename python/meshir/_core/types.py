"""The types of values."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from meshir._core.errors import Error
from meshir._core.foreign import from_jax_spec, is_jax_array, spec_of_jax_array
from meshir._core.mesh import Axis, AxisNames, Mesh, PartitionSpec, as_axes, as_tuple, is_integer

MAX_RANK = 32

DType = np.dtype[Any]
Shape = tuple[int, ...]
# One value: Python's, NumPy's, or an array of rank 0.
Number = float | np.generic | np.ndarray
_Item = TypeVar("_Item")

BOOL, INT64, UINT64, FLOAT32 = map(np.dtype, ("bool", "int64", "uint64", "float32"))

_FLOATS = [np.dtype(f"f{size}") for size in (2, 4, 8)]
_INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
_DTYPES: dict[DType, DType] = {dtype: dtype for dtype in (np.dtype(np.bool_), *_INTEGERS, *_FLOATS)}


# The floats that NumPy has from ml_dtypes.
_EXTENSIONS = ("bfloat16", "float8_e4m3fn", "float8_e5m2")


@functools.cache
def _extension(name: str) -> DType:
    """A function, since ml_dtypes takes longer to import than all the rest."""
    import ml_dtypes

    return np.dtype(getattr(ml_dtypes, name))


def bfloat16() -> DType:
    return _extension("bfloat16")


def as_dtype(value: Any) -> DType:
    """The supported dtype that `value` names, in the host's byte order."""
    if type(value) is str and value in _EXTENSIONS:
        return _extension(value)
    try:
        dtype = np.dtype(value)
        dtype = dtype if dtype.isnative else dtype.newbyteorder("=")
        name = dtype.type.__name__
        return _extension(name) if name in _EXTENSIONS else _DTYPES[dtype]
    except (KeyError, TypeError, ValueError):
        supported = ", ".join([*(dtype.name for dtype in _DTYPES), *_EXTENSIONS])
        name = value.name if isinstance(value, np.dtype) else repr(value)
        raise Error(f"dtype {name} is not supported; use one of {supported}") from None


def is_float(dtype: DType) -> bool:
    """Unlike NumPy's own tests, this counts bfloat16 and the float8 types."""
    return dtype in _FLOATS or dtype.type.__name__ in _EXTENSIONS


def widened(dtype: DType) -> DType:
    """The type in which `dtype` accumulates: float32 for narrow floats, else itself."""
    return FLOAT32 if dtype.itemsize <= 2 and is_float(dtype) else dtype


def replaced(items: Sequence[_Item], position: int, item: _Item) -> tuple[_Item, ...]:
    return (*items[:position], item, *items[position + 1 :])


def check_limits(shape: Sequence[int | None], dtype: DType) -> None:
    if len(shape) > MAX_RANK:
        raise Error(f"a tensor of rank {len(shape)} exceeds the limit of {MAX_RANK}")
    if math.prod(filter(None, shape)) * dtype.itemsize >= 2**63:
        raise Error(f"the size of {format_type(shape, dtype)} overflows the limit of 64 bits")


def format_type(shape: Sequence[int | None], dtype: DType) -> str:
    """As messages spell a type: `float32[8,256]`."""
    return f"{dtype.name}[{','.join('?' if size is None else str(size) for size in shape)}]"


@dataclass(frozen=True, init=False, repr=False)
class ManualAxisType:
    """The state of a value along the manual axes; it is invariant along those not listed."""

    __module__ = "meshir"

    varying: frozenset[Axis]
    unreduced: frozenset[Axis]
    reduced: frozenset[Axis]

    def __init__(
        self, varying: AxisNames = (), unreduced: AxisNames = (), reduced: AxisNames = ()
    ) -> None:
        seen: frozenset[Axis] = frozenset()
        for name, value in (("varying", varying), ("unreduced", unreduced), ("reduced", reduced)):
            axes = frozenset(as_axes(value))
            if shared := axes & seen:
                raise Error(
                    "varying, unreduced and reduced must be disjoint, "
                    f"but axis {min(shared, key=str)!r} is in two of them"
                )
            seen |= axes
            object.__setattr__(self, name, axes)

    def cotangent(self) -> "ManualAxisType":
        """The type of a gradient with respect to a value of this type."""
        return ManualAxisType(self.varying, self.reduced, self.unreduced)

    def __repr__(self) -> str:
        parts = [
            f"{name}={{{', '.join(sorted(map(repr, axes)))}}}"
            for name, axes in vars(self).items()
            if axes
        ]
        return f"ManualAxisType({', '.join(parts)})"


INVARIANT = ManualAxisType()


@dataclass(frozen=True, init=False, repr=False)
class ShapedArray:
    """The type of a value. It stands in for an argument when a function is traced."""

    __module__ = "meshir"

    shape: tuple[Any, ...]
    dtype: DType
    spec: PartitionSpec | None
    manual_type: ManualAxisType

    def __init__(
        self,
        shape: Sequence[int | None] | int,
        dtype: DTypeLike,
        spec: PartitionSpec | None = None,
        manual_type: ManualAxisType = INVARIANT,
    ) -> None:
        sizes = as_tuple(shape)
        if not all(size is None or (is_integer(size) and size >= 0) for size in sizes):
            raise Error(f"a shape holds non-negative integers, not {shape!r}")
        if not isinstance(spec := from_jax_spec(spec), PartitionSpec | None):
            raise Error(f"spec must be a P(...) or None, not {spec!r}")
        if not isinstance(manual_type, ManualAxisType):
            raise Error(f"manual_type must be a ManualAxisType, not {manual_type!r}")
        object.__setattr__(self, "shape", tuple(s if s is None else int(s) for s in sizes))
        object.__setattr__(self, "dtype", as_dtype(dtype))
        object.__setattr__(self, "spec", spec)
        object.__setattr__(self, "manual_type", manual_type)
        check_limits(self.shape, self.dtype)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def vma(self) -> frozenset[Axis]:
        """The manual axes along which the value varies."""
        return self.manual_type.varying

    def __repr__(self) -> str:
        parts = [format_type(self.shape, self.dtype)]
        if self.spec is not None:
            parts.append(repr(self.spec))
        if self.manual_type != INVARIANT:
            parts.append(repr(self.manual_type))
        return f"ShapedArray({', '.join(parts)})"


def bounds_of(dtype: DType) -> tuple[float, float]:
    """The least and the greatest value."""
    if dtype.type.__name__ == "float8_e4m3fn":  # It has no infinity.
        return -448.0, 448.0
    if is_float(dtype):
        return -np.inf, np.inf
    return (False, True) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def from_jax_type(value: Any, mesh: Mesh | None = None) -> Any:
    """The type of a `jax.Array` or `ShapeDtypeStruct`. Any other value is returned as it is.

    It has no spec if `mesh` is given and is not the one that the array lies on.
    """
    if not is_jax_array(value):
        return value
    return ShapedArray(value.shape, value.dtype, spec_of_jax_array(value, mesh))
