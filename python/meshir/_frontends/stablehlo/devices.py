"""Shardings and meshes, in terms that Shardy's attributes and GSPMD's strings share.

Write a device's number in a mixed radix. A mesh axis, a part of one, and a tiled dimension of a
GSPMD string all stand for digits of that number: `number // stride % size`.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from meshir._core.errors import Error
from meshir._core.mesh import Mesh


class Axis(NamedTuple):
    stride: int
    size: int
    # In the whole mesh.
    num_devices: int
    name: str | None = None
    is_part: bool = False


class Sharding(NamedTuple):
    # Dimensions past the end are whole.
    split: tuple[tuple[Axis, ...], ...] = ()
    # The dimensions that may be split further, by any axis but those of `replicated`.
    open: frozenset[int] = frozenset()
    replicated: tuple[Axis, ...] = ()
    unreduced: tuple[Axis, ...] = ()
    # What the attribute says besides, which cannot be honoured.
    loss: str = ""

    def axes(self) -> list[Axis]:
        return [*itertools.chain(*self.split), *self.replicated, *self.unreduced]


def axes_of(shape: Sequence[int], names: Sequence[str | None]) -> list[Axis]:
    return [
        Axis(math.prod(shape[i + 1 :]), size, math.prod(shape), name)
        for i, (size, name) in enumerate(zip(shape, names, strict=True))
    ]


def position_along(axes: Iterable[Axis], devices: np.ndarray) -> np.ndarray:
    """The place of each device among those that differ from it only along `axes`."""
    position = np.zeros_like(devices)
    for axis in axes:
        position = position * axis.size + devices // axis.stride % axis.size
    return position


def _digits(members: np.ndarray, num_devices: int) -> tuple[Axis, ...]:
    """The axes along which `members` would count up, if there are any such."""
    if len(members) < 2 or (stride := int(members[1] - members[0])) <= 0:
        return ()
    size = int(np.append(np.diff(members) == stride, False).argmin()) + 1
    return (*_digits(members[::size], num_devices), Axis(stride, size, num_devices))


def tiled(devices: np.ndarray, rank: int) -> Sharding:
    """From the device of each tile. Dimensions of `devices` past `rank` hold replicas."""
    if devices.ndim > rank:
        devices = np.sort(devices.reshape(*devices.shape[:rank], -1))
    split = []
    places: Sequence[np.ndarray] = np.indices(devices.shape, sparse=True)
    for dim, place in enumerate(places[:rank]):
        split.append(
            _digits(np.moveaxis(devices, dim, -1)[(0,) * (devices.ndim - 1)], devices.size)
        )
        if (position_along(split[-1], devices) != place).any():
            in_order = tiled(np.arange(devices.size).reshape(devices.shape), rank)
            return in_order._replace(loss="its order of devices")
    return Sharding(tuple(split))


def common_mesh(declared: Sequence[Axis], used: Iterable[Axis]) -> Mesh | None:
    """The mesh of `declared`, with its axes cut where `used` needs parts of them."""
    used = list(used)
    if not declared and not used:
        return None
    declared = declared or axes_of([max(axis.num_devices for axis in used)], [None])
    cuts = {1, *[axis.stride * axis.size for axis in declared]}
    for axis in used:
        for cut in (axis.stride, axis.stride * axis.size):
            if axis.num_devices == max(cuts) and not any(cut % c and c % cut for c in cuts):
                cuts.add(cut)
    shape, names = [], []
    for axis in declared:
        inside = sorted(c for c in cuts if axis.stride <= c <= axis.stride * axis.size)[::-1]
        sizes = [high // low for high, low in itertools.pairwise(inside)] or [1]
        shape += sizes
        names += [f"{axis.name}.{i}" for i in range(len(sizes))] if sizes[1:] else [f"{axis.name}"]
    return Mesh(shape, names if declared[0].name else None)


def find_axes(axis: Axis, mesh: Mesh, own_mesh: Mesh | None) -> tuple[int, ...] | None:
    """The axes of `mesh` that stand for `axis`, or `None` if it would take a part of one.

    Names decide where both sides have them, and else the devices' numbers.
    """
    names = mesh.axis_names or ()
    digits = axes_of(mesh.shape, [None] * mesh.rank) if mesh.size else []
    if axis.name in names and not axis.is_part:
        number = names.index(axis.name)
        # Two meshes of one module may use a name in different ways.
        if mesh != own_mesh or mesh.size != axis.num_devices or digits[number][:2] == axis[:2]:
            return (number,)
    if 1 in (axis.size, mesh.size):
        return ()
    if mesh != own_mesh and axis.name in names:
        return None
    if mesh != own_mesh and (mesh.size != axis.num_devices or (names and axis.name)):
        what = f"axis {axis.name!r}" if axis.name else f"{axis.num_devices} devices"
        raise Error(f"a sharding needs {what}, which {mesh} does not have; use {own_mesh}")
    low, high = axis.stride, axis.stride * axis.size
    found = [i for i, d in enumerate(digits) if d.size > 1 and low <= d.stride <= high // d.size]
    is_tiled = math.prod(mesh.shape[i] for i in found) == axis.size
    return tuple(found) if is_tiled and mesh.size == axis.num_devices else None
