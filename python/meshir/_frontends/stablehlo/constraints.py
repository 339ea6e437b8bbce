"""Lays tensors out as a module's shardings say."""

import itertools
from collections.abc import Sequence

from meshir._core.errors import Error, warn
from meshir._core.mesh import Layout, Mesh, group_size, layout_of, spec_of
from meshir._frontends.stablehlo.devices import Axis, Sharding, find_axes
from meshir._frontends.stablehlo.tensor import Tensor
from meshir._ops.context import current_trace
from meshir._ops.manual import manual_region, shard
from meshir._ops.tracer import Tracer


def find_layout(sharding: Sharding, rank: int, mesh: Mesh, own_mesh: Mesh | None) -> Layout | None:
    """`sharding`, with its open dimensions closed, or `None` if `mesh` cannot express it."""
    if any(sharding.split[rank:]):
        raise Error(f"a sharding of {len(sharding.split)} dimensions is on a tensor of rank {rank}")
    found = {axis: find_axes(axis, mesh, own_mesh) for axis in sharding.axes()}
    if None in found.values():
        return None

    def numbers(axes: Sequence[Axis]) -> tuple[int, ...]:
        return tuple(number for axis in axes for number in found[axis] or ())

    split = (*map(numbers, sharding.split), *[()] * rank)[:rank]
    return Layout(split, tuple(sorted(numbers(sharding.unreduced))))


def _extended(layout: Layout, present: Layout, open: frozenset[int], free: set[int]) -> Layout:
    """Each open dimension keeps the free axes that split it now."""
    split = list(layout.split)
    for dim in open:
        split[dim] += tuple(axis for axis in present.split[dim] if axis in free)
    return layout._replace(split=tuple(split))


def _fixes_only_its_axes(x: Tracer, layout: Layout, sharding: Sharding) -> bool:
    """Whether an empty manual region says the same: it leaves all other axes to the search."""
    mesh = current_trace().mesh
    if sharding.replicated or sharding.unreduced or not any(layout.split) or not mesh.size:
        return False
    return all(
        size % group_size(mesh, axes) == 0 if axes else dim in sharding.open
        for dim, (size, axes) in enumerate(zip(x.shape, layout.split, strict=True))
    )


def _constrain_openly(x: Tracer, layout: Layout, sharding: Sharding, free: set[int]) -> Tracer:
    mesh = current_trace().mesh
    if x.spec is not None:
        layout = _extended(layout, layout_of(mesh, x.spec, x.ndim), sharding.open, free)
    elif _fixes_only_its_axes(x, layout, sharding):
        named = sorted(itertools.chain(*layout.split))
        return manual_region(named, lambda blocks: (blocks, [layout]), [x], [layout])[0]
    return shard(x, spec_of(mesh, layout))


def constrain(x: Tensor, sharding: Sharding, own_mesh: Mesh | None) -> Tensor:
    trace = current_trace()
    mesh, region = trace.mesh, trace.scope.region
    free = {axis for axis in range(mesh.rank) if not (region and region.is_manual(axis))}
    if not free or (isinstance(x, Tensor) and not x.ndim and not sharding.unreduced):
        return x
    if not isinstance(x, Tensor):
        if x:
            warn("a sharding of a tuple is ignored; annotate its elements")
        return x
    if sharding.loss and mesh.size != 1:
        warn(f"a sharding is honoured but for {sharding.loss}")
    if (layout := find_layout(sharding, x.ndim, mesh, own_mesh)) is None:
        warn(f"a sharding is ignored, since it needs a part of an axis of {mesh}; use {own_mesh}")
        return x
    *split, unreduced = (
        tuple(a for a in axes if a in free) for axes in (*layout.split, layout.unreduced)
    )
    layout = Layout(tuple(split), unreduced)
    barred = [n for axis in sharding.replicated for n in find_axes(axis, mesh, own_mesh) or ()]
    free -= {*itertools.chain(*split), *unreduced, *barred}
    if len(sharding.open) == x.ndim and not (any(split) or unreduced or barred):
        return x
    if sharding.open and any(mesh.shape[axis] != 1 for axis in free):
        return Tensor(_constrain_openly(x.tracer, layout, sharding, free))
    return Tensor(shard(x.tracer, spec_of(mesh, layout)))
