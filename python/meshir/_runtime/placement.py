"""Which part of a global array each device holds."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from meshir._core.mesh import Layout, Mesh
from meshir._core.types import DType

# A box in a global array: a slice with a start and a stop for each dimension.
Region = tuple[slice, ...]

# Mesh axes as (size, stride in the linear index), slowest first.
Axes = tuple[tuple[int, int], ...]


def whole(shape: Sequence[int]) -> Region:
    return tuple(slice(0, size) for size in shape)


def extent(region: Region) -> tuple[int, ...]:
    return tuple(cut.stop - cut.start for cut in region)


def overlap(first: Region | None, second: Region | None) -> Region | None:
    """The elements that are in both regions, or `None` if there are none."""
    if first is None or second is None:
        return None
    common = tuple(
        slice(max(a.start, b.start), min(a.stop, b.stop))
        for a, b in zip(first, second, strict=True)
    )
    return common if all(size > 0 for size in extent(common)) else None


def within(part: Region, region: Region) -> tuple:
    """The index of `part` in an array that holds `region`. It gives a view even at rank 0."""
    cuts = zip(part, region, strict=True)
    return (*(slice(a.start - b.start, a.stop - b.start) for a, b in cuts), ...)


def chunks(shape: Sequence[int], limit: int) -> Iterator[Region]:
    """Cuts an array into consecutive row-major runs of at most `limit` elements."""
    if math.prod(shape) <= limit:
        yield whole(shape)
        return
    step = max(limit // math.prod(shape[1:]), 1)
    for start in range(0, shape[0], step):
        for rest in chunks(shape[1:], limit):
            yield slice(start, min(start + step, shape[0])), *rest


def axes_of(mesh_shape: Sequence[int], numbers: Sequence[int]) -> Axes:
    """Merges adjacent axes, so that equal placements compare equal however a mesh is factored."""
    axes: list[tuple[int, int]] = []
    for number in numbers:
        size, stride = mesh_shape[number], math.prod(mesh_shape[number + 1 :])
        if axes and axes[-1][1] == size * stride:
            size *= axes.pop()[0]
        if size > 1:
            axes.append((size, stride))
    return tuple(axes)


def numbers_of(axes: Axes, mesh_shape: Sequence[int]) -> tuple[int, ...]:
    """The opposite of `axes_of`, on a mesh of whose axes these are made."""
    strides = [math.prod(mesh_shape[axis + 1 :]) for axis in range(len(mesh_shape))]
    return tuple(
        number
        for size, stride in axes
        for number, own in enumerate(strides)
        if stride <= own < size * stride
    )


def count(axes: Axes) -> int:
    return math.prod(size for size, _ in axes)


def position(axes: Axes, device: int) -> int:
    result = 0
    for size, stride in axes:
        result = result * size + device // stride % size
    return result


class Placement(NamedTuple):
    """A global array's type and place. Arrays with equal placements have the same buffers."""

    shape: tuple[int, ...]
    dtype: DType
    num_devices: int
    split: tuple[Axes, ...]
    # Devices along these axes hold terms, which `kind` reduces to the value.
    partial: Axes = ()
    kind: str = "sum"

    @property
    def local_shape(self) -> tuple[int, ...]:
        """The shape of each device's buffer, with its padding."""
        return tuple(
            n and -(-n // count(axes)) for n, axes in zip(self.shape, self.split, strict=True)
        )

    def evened(self) -> "Placement":
        """The nearest placement that has no padding and no pending reduction."""
        pairs = zip(self.shape, self.split, strict=True)
        split = tuple(() if size % count(axes) else axes for size, axes in pairs)
        return Placement(self.shape, self.dtype, self.num_devices, split)

    def region(self, device: int) -> Region:
        """The elements of `device`, which come first in its buffer."""
        cuts = []
        for size, step, axes in zip(self.shape, self.local_shape, self.split, strict=True):
            start = position(axes, device) * step
            cuts.append(slice(min(start, size), min(start + step, size)))
        return tuple(cuts)

    def original(self, device: int) -> int:
        """The first of the devices that hold the same data as `device`."""
        used = (axis for axes in (*self.split, self.partial) for axis in axes)
        return sum(device // stride % size * stride for size, stride in used)

    def is_first_term(self, device: int) -> bool:
        return position(self.partial, device) == 0


def placement_of(
    shape: tuple[int, ...], dtype: DType, mesh: Mesh, layout: Layout, kind: str = "sum"
) -> Placement:
    split = tuple(axes_of(mesh.shape, axes) for axes in layout.split)
    partial = axes_of(mesh.shape, sorted(layout.unreduced))
    return Placement(shape, dtype, mesh.size or 0, split, partial, kind if partial else "sum")
