"""Manual computations, and the collectives in them."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from meshir._core.errors import Error, warn
from meshir._core.mesh import Layout, axis_label, group_size
from meshir._frontends.manual.group import Group
from meshir._frontends.manual.subgroups import Subgroup
from meshir._frontends.manual.traced import TracedGroup
from meshir._frontends.stablehlo.bodies import Body
from meshir._frontends.stablehlo.constraints import find_layout
from meshir._frontends.stablehlo.devices import Axis, Sharding, find_axes, position_along
from meshir._frontends.stablehlo.elementwise import convert
from meshir._frontends.stablehlo.interpreter import Interpreter, Manual, rule
from meshir._frontends.stablehlo.reductions import reduce_in_pairs
from meshir._frontends.stablehlo.syntax import Op
from meshir._frontends.stablehlo.tensor import DeviceNumber, Tensor, known, splat
from meshir._ops import manual
from meshir._ops.control import Tensors
from meshir._ops.indexing import lookup, select_axes
from meshir._ops.slices import clamp_start, slice_along
from meshir._ops.tracer import Tracer

# All that JAX needs to find a device's position.
_POSITION_OPS = {"constant", "convert", "divide", "partition_id", "remainder"}


def _manual_axes(run: Interpreter, op: Op) -> dict[Axis, tuple[int, ...]]:
    mesh, axes = run.trace.mesh, {}
    for axis in op["manual_axes"]:
        found = axes[axis] = find_axes(axis, mesh, run.module.mesh) or ()
        if not mesh.size or group_size(mesh, found) != axis.size:
            raise Error(
                f"a manual computation is written for {axis.size} devices along {axis.name!r}, "
                f"which {mesh} does not have; use {run.module.mesh}"
            )
    return axes


def _layout(run: Interpreter, sharding: Sharding | None, rank: int, axes: list[int]) -> Layout:
    """What `sharding` says of the manual `axes`."""
    layout = find_layout(sharding or Sharding(), rank, run.trace.mesh, run.module.mesh)
    if layout is None:
        raise Error(f"a manual computation needs parts of the mesh's axes; use {run.module.mesh}")
    *split, unreduced = (
        tuple(a for a in own if a in axes) for own in (*layout.split, layout.unreduced)
    )
    return Layout(tuple(split), unreduced)


def _free_constraints(run: Interpreter, op: Op, key: str) -> list[Sharding | None]:
    """The shardings at the region's edge, where they say something of the other axes."""
    taken = [*run.manual.axes, *op["manual_axes"]]
    has_free = math.prod(axis.size for axis in taken) < max(
        (a.num_devices for a in taken), default=2
    )
    return [
        s if s and has_free and (len(s.open) < len(s.split) or set(s.axes()) - set(taken)) else None
        for s in op[key]
    ]


def _stacked(group: Group, x: Tensor) -> Tensor:
    return Tensor(group.all_gather(x.reshape((1, *x.shape)).tracer, 0))


def _from_first(group: Group, x: Tensor) -> Tensor:
    return _stacked(group, x).slice_along(0, range(1)).reshape(x.shape)


def _as_declared(run: Interpreter, x: Tensor, layout: Layout, axes: list[int]) -> Tracer:
    """StableHLO has no manual types, so casts are implied, and replication is taken on trust."""
    mesh, region = run.trace.mesh, run.trace.scope.region
    assert region is not None
    type = region.type_of(x.tracer.value)
    unnamed = set(axes) - {*itertools.chain(*layout.split), *layout.unreduced}
    if varying := [axis for axis in sorted(unnamed) if axis_label(mesh, axis) in type.varying]:
        x = _from_first(TracedGroup(mesh, varying), x)
    pending = [axis for axis in layout.unreduced if axis_label(mesh, axis) not in type.unreduced]
    return manual.pcast(x.tracer, pending, "unreduced") if pending else x.tracer


@rule("sdy.manual_computation")
def _manual_computation(run: Interpreter, op: Op, *operands: Tensor) -> list[Any]:
    block, outer, own = op.blocks[0], run.manual, _manual_axes(run, op)
    axes = sorted(itertools.chain(*own.values()))
    is_split = any(s and s.axes() for s in op["out_shardings"])
    if not axes or not (operands or is_split or {x.name for x in block.ops} - _POSITION_OPS):
        return run.run(block, operands)
    if op["device_order"]:
        warn("a manual computation is honoured but for its order of devices")

    def body(blocks: Tensors) -> tuple[Tensors, list[Layout]]:
        in_order = sorted((outer.axes | own).items(), key=lambda item: -item[0].stride)
        run.manual = Manual(dict(in_order), op["device_order"])
        results = run.run(block, list(map(Tensor, blocks)))
        run.manual = outer
        layouts = [
            _layout(run, s, x.ndim, axes) for s, x in zip(op["out_shardings"], results, strict=True)
        ]
        return [
            _as_declared(run, *each, axes) for each in zip(results, layouts, strict=True)
        ], layouts

    inputs = [x.tracer for x in run.constrain(operands, _free_constraints(run, op, "in_shardings"))]
    layouts = [
        _layout(run, s, x.ndim, axes) for s, x in zip(op["in_shardings"], inputs, strict=True)
    ]
    results = list(map(Tensor, manual.manual_region(axes, body, inputs, layouts)))
    return run.constrain(results, _free_constraints(run, op, "out_shardings"))


def _outside_region(run: Interpreter, op: Op, is_alone: bool = True) -> bool:
    """Whether `op` is in a program for one device, where it has nothing to do."""
    if not run.manual.axes and not (is_alone and run.module.num_devices == 1):
        raise Error(
            f"stablehlo.{op.name} is outside an sdy.manual_computation; "
            "import the program before it is partitioned"
        )
    return not run.manual.axes


@rule("replica_id")
def _replica_id(run: Interpreter, op: Op) -> Tensor:
    _outside_region(run, op)
    return splat(0, op.dtype)


@rule("partition_id")
def _partition_id(run: Interpreter, op: Op) -> Tensor | Tracer:
    if _outside_region(run, op):
        return splat(0, op.dtype)
    digits: list[tuple[int | None, int]] = []
    rest = next(iter(run.manual.axes)).num_devices
    for axis, numbers in run.manual.axes.items():
        digits.append((None, rest // (axis.stride * axis.size)))
        digits += [(number, run.trace.mesh.shape[number]) for number in numbers]
        rest = axis.stride
    position = Tensor(DeviceNumber([d for d in (*digits, (None, rest)) if d[1] > 1], op.dtype))
    if not run.manual.device_order:
        return position
    order = known(np.array(run.manual.device_order, op.dtype))
    return lookup(order.tracer, select_axes(order.shape, {0: position.tracer}, (), 0))


def _whole_group(run: Interpreter, axes: Sequence[Axis]) -> TracedGroup:
    numbers = [n for axis in axes for n in find_axes(axis, run.trace.mesh, run.module.mesh) or ()]
    return TracedGroup(run.trace.mesh, numbers)


def _places(run: Interpreter, op: Op, devices: np.ndarray) -> tuple[list[Axis], list[list[int]]]:
    """The fewest axes that each row of `devices` stays within, and the distinct rows along them."""
    manual_axes = list(run.manual.axes)
    count = manual_axes[0].num_devices
    if devices.size and not 0 <= devices.min() <= devices.max() < count:
        raise Error(f"stablehlo.{op.name} names a device that a mesh of {count} does not have")
    if run.manual.device_order:
        devices = np.argsort(run.manual.device_order)[devices]
    crossed = [a for a in manual_axes if np.ptp(position_along([a], devices), axis=1).any()]
    for axes in (crossed, manual_axes):
        rows = np.unique(position_along(axes, devices), axis=0)
        others = devices - sum(position_along([axis], devices) * axis.stride for axis in axes)
        repeats = count // math.prod(axis.size for axis in axes)
        if not np.ptp(others, axis=1).any() and len(rows) * repeats == len(devices):
            return axes, rows.tolist()
    raise Error(f"stablehlo.{op.name} is not the same along the axes that are not manual")


def _group(run: Interpreter, op: Op) -> Group | None:
    """`None` if each device is alone."""
    devices = op.get("replica_groups")
    is_alone = devices is not None and devices.shape[1] <= 1
    if _outside_region(run, op, is_alone) or (is_alone and devices.size):
        return None
    if devices is None or not devices.size:
        return _whole_group(run, op.get("group_axes", list(run.manual.axes)))
    axes, rows = _places(run, op, devices)

    # Along the slowest axis of a group, the first step comes last.
    def first_step(axis: Axis) -> int:
        inner = math.prod(a.size for a in axes[axes.index(axis) + 1 :])
        return -rows[0].index(inner)

    if len(rows) == 1:
        ordered = sorted(axes, key=first_step)
        members = np.arange(axes[0].num_devices)
        places = dict(
            zip(position_along(axes, members), position_along(ordered, members), strict=True)
        )
        if [places[place] for place in rows[0]] == list(range(len(rows[0]))):
            return _whole_group(run, ordered)
    return Subgroup(_whole_group(run, axes), rows)


def _combine(group: Group, body: Body, x: Tensor) -> Tensor:
    if (reductions := body.reductions()) and isinstance(group, TracedGroup):
        return Tensor(group.all_reduce(x.tracer, reductions[0]))
    return reduce_in_pairs(body, [_stacked(group, x)], 0)[0].reshape(x.shape)


@rule("all_reduce")
def _all_reduce(run: Interpreter, op: Op, *operands: Tensor) -> list[Tensor]:
    group, body = _group(run, op), Body(run, op.blocks[0])
    inputs = [convert(x, op.dtype) for x in operands]
    return [_combine(group, body, x) for x in inputs] if group else inputs


@rule("reduce_scatter")
def _reduce_scatter(run: Interpreter, op: Op, x: Tensor) -> Tensor | Tracer:
    group, body, dim = _group(run, op), Body(run, op.blocks[0]), op["scatter_dimension"]
    x, size = convert(x, op.dtype), op.shape[dim]
    if not group:
        return x
    if body.reductions() == ["sum"]:
        return group.reduce_scatter(x.tracer, dim)
    start = clamp_start(group.position() * size, x.shape[dim], size)
    return slice_along(_combine(group, body, x).tracer, dim, start, size)


@rule("all_gather")
def _all_gather(run: Interpreter, op: Op, *operands: Tensor) -> list[Any]:
    group = _group(run, op)
    return [group.all_gather(x.tracer, op["all_gather_dim"]) if group else x for x in operands]


@rule("all_to_all")
def _all_to_all(run: Interpreter, op: Op, *operands: Tensor) -> list[Any]:
    group, dims = _group(run, op), (op["split_dimension"], op["concat_dimension"])
    return [group.all_to_all(x.tracer, *dims) if group else x for x in operands]


@rule("collective_broadcast")
def _collective_broadcast(run: Interpreter, op: Op, *operands: Tensor) -> list[Tensor]:
    if len(operands) != len(op.results):
        raise Error("stablehlo.collective_broadcast from a dynamic root is not supported")
    group = _group(run, op)
    return [_from_first(group, x) if group else x for x in operands]


@rule("collective_permute")
def _collective_permute(run: Interpreter, op: Op, x: Tensor) -> Tensor | Tracer:
    pairs = op["source_target_pairs"]
    if not pairs.size:
        return splat(0, x.dtype, x.shape)
    if _outside_region(run, op, not pairs.any()):
        return x
    axes, rows = _places(run, op, pairs)
    return _whole_group(run, axes).permute(x.tracer, [(a, b) for a, b in rows]) if axes else x
