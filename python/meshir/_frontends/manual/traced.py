"""Manual regions and collectives as IR."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from meshir._core.mesh import Layout, Mesh, PartitionSpec, layout_of, spec_of
from meshir._frontends.manual.group import Group, group_size
from meshir._ops.context import MESH_SYMBOL, current_trace, i64_array
from meshir._ops.primitives import emit, fill, lift
from meshir._ops.region import Region
from meshir._ops.scalar import INT64, Scalar
from meshir._ops.tracer import Tracer
from meshir.mlir import ir

# Takes the blocks of the operands; gives those of the results, and their layouts.
Body = Callable[[list[Any]], tuple[list[Any], list[Layout]]]


def _on(axes: Sequence[int], name: str = "mesh_axes") -> dict[str, ir.Attribute]:
    return {
        "mesh": ir.FlatSymbolRefAttr.get(MESH_SYMBOL),
        name: ir.DenseI16ArrayAttr.get(list(axes)),
    }


class TracedGroup(Group):
    def _emit(
        self, name: str, x: Any, cut: int | None = None, joined: int | None = None, **fields: Any
    ) -> Tracer:
        """An integer among `fields` is a dimension."""
        x = lift(x)
        shape = list(x.shape)
        if cut is not None:
            shape[cut] //= self.size
        if joined is not None:
            shape[joined] *= self.size
        for key, field in fields.items():
            if isinstance(field, int):
                fields[key] = ir.IntegerAttr.get(ir.IndexType.get(), field)
        result = emit(name, [x.value], tuple(shape), x.dtype, **_on(self.axes), **fields)
        result.weak = x.weak
        return result

    def position(self) -> Tracer:
        position = Scalar.constant(0, INT64)
        for axis in self.axes:
            query = current_trace().emit(
                "mesh.process_multi_index", [], [ir.IndexType.get()], _on([axis], "axes")
            )
            position = position * self.mesh.shape[axis] + Scalar.from_index(query.result)
        return fill((), position.cast(np.dtype(np.int32)))

    def pcast(self, x: Any, state: str) -> Any:
        if state == "invarying":
            return x
        result = self._emit("mesh.pcast", x, to=ir.Attribute.parse(f"#mesh.manual_state<{state}>"))
        result.spec = getattr(x, "spec", None)
        return result

    def all_reduce(self, x: Any, kind: str) -> Tracer:
        x = lift(x)
        kind = f"u{kind}" if x.dtype.kind == "u" and kind != "sum" else kind
        reduction = ir.Attribute.parse(f"#mesh.partial<{kind}>")
        return self._emit("mesh.all_reduce", x, reduction=reduction)

    def all_gather(self, x: Any, dim: int) -> Tracer:
        return self._emit("mesh.all_gather", x, joined=dim, gather_axis=dim)

    def reduce_scatter(self, x: Any, dim: int) -> Tracer:
        return self._emit("mesh.reduce_scatter", x, cut=dim, scatter_axis=dim)

    def all_to_all(self, x: Any, split_dim: int, concat_dim: int) -> Tracer:
        dims = {"split_axis": split_dim, "concat_axis": concat_dim}
        return self._emit("mesh.all_to_all", x, split_dim, concat_dim, **dims)

    def permute(self, x: Any, pairs: Sequence[tuple[int, int]]) -> Tracer:
        return self._emit("mesh.permute", x, pairs=i64_array([i for pair in pairs for i in pair]))


def _enter(mesh: Mesh, x: Tracer, value: ir.Value, layout: Layout, region: Region) -> Tracer:
    sizes = zip(x.shape, layout.split, strict=True)
    shape = tuple(size // group_size(mesh, axes) for size, axes in sizes)
    block = region.add_operand(value, current_trace().type(shape, x.dtype), layout)
    return Tracer(block, shape, x.dtype, x.weak, region.free_part(x.spec))


def _global_shape(mesh: Mesh, block: Tracer, layout: Layout) -> tuple[int, ...]:
    sizes = zip(block.shape, layout.split, strict=True)
    return tuple(size * group_size(mesh, axes) for size, axes in sizes)


def _global_spec(mesh: Mesh, block: Tracer, layout: Layout, region: Region) -> PartitionSpec:
    free = layout_of(mesh, region.free_part(block.spec) or PartitionSpec(), block.ndim)
    split = tuple(manual + rest for manual, rest in zip(layout.split, free.split, strict=True))
    unreduced, reduced = layout.unreduced + free.unreduced, layout.reduced + free.reduced
    return spec_of(mesh, Layout(split, unreduced, reduced))


def trace_region(
    mesh: Mesh, axes: Sequence[int], body: Body, operands: list[Any], layouts: list[Layout]
) -> list[Tracer]:
    """Emits a `mesh.manual` over `axes`."""
    trace = current_trace()
    trace.has_regions = True
    inputs = [(x, x.value, layout) for x, layout in zip(map(lift, operands), layouts, strict=True)]
    with trace.drafts() as draft:
        block = draft([])
        region = Region(trace, block, axes)
        with trace.inside(block, region):
            results, out_layouts = body([_enter(mesh, *each, region) for each in inputs])
            outputs = list(zip(map(lift, results), out_layouts, strict=True))
            trace.emit("mesh.yield", [x.value for x, _ in outputs])

        attributes = {
            **_on(axes, "manual_axes"),
            "in_shardings": ir.ArrayAttr.get(list(map(trace.sharding, region.layouts))),
            "out_shardings": ir.ArrayAttr.get(list(map(trace.sharding, out_layouts))),
        }
        types = [(_global_shape(mesh, x, layout), x.dtype) for x, layout in outputs]
        op = trace.emit(
            "mesh.manual", region.operands, [trace.type(*t) for t in types], attributes, regions=1
        )
        block.append_to(op.regions[0])
    return [
        Tracer(value, *type, spec=_global_spec(mesh, *output, region))
        for value, type, output in zip(op.results, types, outputs, strict=True)
    ]
