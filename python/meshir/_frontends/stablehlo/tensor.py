"""Values while a module is imported. They become ops only when something needs their elements.

StableHLO spells out every broadcast, and builds indices from constants and iotas. Keeping those
symbolic lets an elementwise op read the small operand, and a lookup see that it is a slice.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from meshir._core.errors import Error
from meshir._core.types import DType, Number, Shape, bounds_of, is_float, replaced
from meshir._ops.constants import constant, fill, full, without_repeats
from meshir._ops.elementwise import map_broadcast
from meshir._ops.manual import device_position
from meshir._ops.scalar import Kernel, Scalar
from meshir._ops.shapes import broadcast, concatenate, permute, with_shape
from meshir._ops.slices import extract_slice
from meshir._ops.tracer import Tracer

Bounds = tuple[int, int]


class Deferred(ABC):
    """A tensor that has no op yet."""

    def __init__(self, shape: Shape, dtype: DType) -> None:
        self.shape, self.dtype = shape, dtype
        self._emitted: Tracer | None = None

    @abstractmethod
    def emit(self) -> Tracer: ...

    @property
    def tracer(self) -> Tracer:
        if self._emitted is None or not self._emitted.is_in_scope():
            self._emitted = self.emit()
        return self._emitted


class Constant(Deferred):
    def __init__(self, array: np.ndarray) -> None:
        super().__init__(array.shape, array.dtype)
        self.array = array

    def emit(self) -> Tracer:
        return constant(self.array)


class Progression(Deferred):
    """Evenly spaced integers, or their conversions to a float."""

    def __init__(self, numbers: range, dtype: DType) -> None:
        super().__init__((len(numbers),), dtype)
        self.numbers = numbers

    def element(self, dim: int) -> Scalar:
        position, numbers = Scalar.position(dim), self.numbers
        position = position if numbers.step == 1 else position * numbers.step
        return (position + numbers.start if numbers.start else position).cast(self.dtype)

    def emit(self) -> Tracer:
        return map_broadcast(lambda: self.element(0), [], [], self.shape, self.dtype)


class Counter(Deferred):
    """An integer that is computed from a loop's position, as an int64 outside any tensor."""

    def __init__(self, scalar: Scalar, dtype: DType) -> None:
        super().__init__((), dtype)
        self.scalar = scalar

    def emit(self) -> Tracer:
        return fill((), self.scalar.cast(self.dtype))


class DeviceNumber(Deferred):
    """Digits of the device's number, slowest first.

    Producers find a position along one axis by dividing the whole number. Following that keeps
    the result invariant along the other axes.
    """

    def __init__(self, digits: Sequence[tuple[int | None, int]], dtype: DType) -> None:
        """Each digit has its mesh axis, or `None` if that is not manual, and its size."""
        super().__init__((), dtype)
        self.digits = digits
        self.count = math.prod(size for _, size in digits)

    def divmod(self, divisor: int) -> "tuple[DeviceNumber, DeviceNumber] | None":
        for cut in range(len(self.digits) + 1):
            low = DeviceNumber(self.digits[cut:], self.dtype)
            if low.count == divisor:
                return DeviceNumber(self.digits[:cut], self.dtype), low
        return None

    def emit(self) -> Tracer:
        axes = [axis for axis, _ in self.digits if axis is not None]
        if len(axes) < len(self.digits):
            raise Error("a device's number is used where not every mesh axis is manual")
        return device_position(axes, self.dtype)


class Stack(Deferred):
    """Parts of size 1 along `axis`, as the indices of a lookup are put together."""

    def __init__(self, parts: Sequence["Tensor"], axis: int) -> None:
        super().__init__(replaced(parts[0].shape, axis, len(parts)), parts[0].dtype)
        self.parts, self.axis = parts, axis

    def emit(self) -> Tracer:
        return concatenate([part.tracer for part in self.parts], self.axis)


class Tensor(Deferred):
    """`source`, broadcast to `shape`.

    `dims` gives for each dimension of `source` that of the tensor, or `None` if it has size 1.
    """

    def __init__(
        self,
        source: Tracer | Deferred,
        dims: Sequence[int | None] | None = None,
        shape: Shape | None = None,
        bounds: Bounds | None = None,
    ) -> None:
        super().__init__(source.shape if shape is None else shape, source.dtype)
        self.source = source
        self.dims = tuple(range(len(self.shape)) if dims is None else dims)
        self._bounds = bounds

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def is_plain(self) -> bool:
        return self.source.shape == self.shape and self.dims == tuple(range(self.ndim))

    @property
    def core(self) -> Tracer:
        return self.source if isinstance(self.source, Tracer) else self.source.tracer

    @property
    def number(self) -> np.ndarray | None:
        """The value of every element, if that is known."""
        source = self.source
        return source.array if isinstance(source, Constant) and not source.shape else None

    @property
    def bounds(self) -> Bounds:
        """No element of this tensor of integers or bools lies outside them."""
        if self._bounds is None:
            low, high = bounds_of(self.dtype)
            if isinstance(self.source, Constant) and self.source.array.size:
                low, high = self.source.array.min(), self.source.array.max()
            elif isinstance(self.source, Progression):
                low, high = sorted((self.source.numbers[0], self.source.numbers[-1]))
            elif isinstance(self.source, DeviceNumber):
                low, high = 0, self.source.count - 1
            self._bounds = int(low), int(high)
        return self._bounds

    def known(self) -> np.ndarray | None:
        """The elements, if they are known."""
        if isinstance(self.source, Progression):
            numbers = self.source.numbers
            core = np.arange(len(numbers)) * numbers.step + numbers.start
        elif isinstance(self.source, Constant):
            core = self.source.array
        else:
            return None
        order = sorted(range(core.ndim), key=lambda own: self.dims[own] or 0)
        sizes = [size if dim in self.dims else 1 for dim, size in enumerate(self.shape)]
        return np.broadcast_to(core.astype(self.dtype).transpose(order).reshape(sizes), self.shape)

    def emit(self) -> Tracer:
        if self.is_plain:
            return self.core
        if self.number is not None:
            return full(self.shape, self.number, self.dtype)
        if isinstance(self.source, Progression):
            return _map_over(lambda element: element, [self], self.shape, self.dtype)
        dims = [dim for dim in self.dims if dim is not None]
        repeats = any(size != 1 for dim, size in enumerate(self.shape) if dim not in dims)
        if not repeats and dims == sorted(dims):
            return with_shape(self.core, self.shape)
        core = with_shape(self.core, tuple(self.shape[dim] for dim in dims))
        return broadcast(core, self.shape, dims)

    def with_source(self, source: Tracer | Deferred, bounds: Bounds | None = None) -> "Tensor":
        return Tensor(source, self.dims, self.shape, bounds)

    def broadcast(self, shape: Shape, dims: Sequence[int | None]) -> "Tensor":
        """Dimension i becomes `dims[i]` of the result, and has its size or size 1."""
        pairs = zip(dims, self.shape, strict=True)
        moved = [dim if dim is not None and shape[dim] == size else None for dim, size in pairs]
        own = [None if dim is None else moved[dim] for dim in self.dims]
        return Tensor(self.source, own, shape, self._bounds)

    def transpose(self, order: Sequence[int]) -> "Tensor":
        if self.is_plain and not isinstance(self.source, Progression | Stack):
            return Tensor(permute(self.tracer, order), bounds=self._bounds)
        return self.broadcast(tuple(self.shape[dim] for dim in order), np.argsort(order).tolist())

    def reshape(self, shape: Shape) -> "Tensor":
        if shape == self.shape:
            return self
        if not self.source.shape:
            return Tensor(self.source, (), shape, self._bounds)
        if isinstance(self.source, Constant) and self.is_plain:
            return known(self.source.array.reshape(shape))
        old, new = ([dim for dim, size in enumerate(s) if size != 1] for s in (self.shape, shape))
        keeps_dims = [self.shape[dim] for dim in old] == [shape[dim] for dim in new]
        if keeps_dims and not (self.is_plain and isinstance(self.source, Tracer)):
            moved = dict(zip(old, new, strict=True))
            return self.broadcast(shape, [moved.get(dim) for dim in range(self.ndim)])
        return Tensor(with_shape(self.tracer, shape), bounds=self._bounds)

    def slice(self, box: Sequence[range]) -> "Tensor":
        """The box lies within the tensor."""
        shape, source = tuple(map(len, box)), self.source
        if 0 in shape:
            return splat(0, self.dtype, shape)
        own = [range(1) if dim is None else box[dim] for dim in self.dims]
        cuts = [slice(run.start, run.stop, run.step) for run in own]
        if tuple(map(len, own)) == source.shape:
            part = Tensor(source, bounds=self._bounds)
        elif isinstance(source, Constant):
            part = known(source.array[tuple(cuts)])
        elif isinstance(source, Progression):
            part = counting(source.numbers[cuts[0]], self.dtype)
        elif isinstance(source, Stack) and len(own[source.axis]) == 1:
            part = source.parts[own[source.axis].start].slice(replaced(own, source.axis, range(1)))
        else:
            starts, steps = [run.start for run in own], [run.step for run in own]
            sliced = extract_slice(self.core, starts, tuple(map(len, own)), steps)
            part = Tensor(sliced, bounds=self._bounds)
        return part.broadcast(shape, self.dims)

    def slice_along(self, axis: int, run: range) -> "Tensor":
        return self.slice(replaced(list(map(range, self.shape)), axis, run))


def splat(number: Number, dtype: DType, shape: Shape = ()) -> Tensor:
    return Tensor(Constant(np.asarray(number, dtype)), (), shape)


def known(array: np.ndarray) -> Tensor:
    core = without_repeats(array)
    if core.size <= 1:
        return splat(core.flat[0] if core.size else 0, array.dtype, array.shape)
    return Tensor(Constant(array))


def counting(numbers: range, dtype: DType) -> Tensor:
    """A vector of `numbers`, of which there is at least one."""
    if len(numbers) == 1 or (
        not is_float(dtype) and max(numbers[0], numbers[-1]) > bounds_of(dtype)[1]
    ):
        return known(np.array(numbers).astype(dtype))
    return Tensor(Progression(numbers, dtype))


def iota(shape: Shape, dim: int, dtype: DType) -> Tensor:
    return counting(range(shape[dim]), dtype).broadcast(shape, [dim])


def _map_over(kernel: Kernel, operands: Sequence[Tensor], shape: Shape, dtype: DType) -> Tracer:
    inputs = [x for x in operands if x.number is None and not isinstance(x.source, Progression)]

    def body(*elements: Scalar) -> Scalar:
        given = iter(elements)

        def element_of(x: Tensor) -> Scalar:
            if isinstance(x.source, Progression):
                return x.source.element(x.dims[0] or 0)
            return next(given) if x.number is None else Scalar.constant(x.number, x.dtype)

        return kernel(*map(element_of, operands))

    return map_broadcast(body, [x.core for x in inputs], [x.dims for x in inputs], shape, dtype)


def elementwise(
    kernel: Kernel, operands: Sequence[Tensor], dtype: DType, bounds: Bounds | None = None
) -> Tensor:
    """The operands have one shape, or rank 0. What all of them repeat is computed once."""
    shape = max((x.shape for x in operands), key=len)
    varying = sorted({dim for x in operands for dim in x.dims if dim is not None})
    core = tuple(shape[dim] for dim in varying)
    places = [varying.index(dim) if dim in varying else None for dim in range(len(shape))]
    operands = [x.broadcast(core, places[: x.ndim]) for x in operands]
    return Tensor(_map_over(kernel, operands, core, dtype), varying, shape, bounds)


def spread(x: Tensor, shape: Shape) -> Tensor:
    """`x` has that shape already, or rank 0."""
    return x if x.shape == shape else x.broadcast(shape, [])
