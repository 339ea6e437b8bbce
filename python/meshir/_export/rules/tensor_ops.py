"""The dialect's products, and its ops that index or order."""

from collections.abc import Sequence

from meshir._core.types import INT64, Shape, is_float
from meshir._export import reader
from meshir._export.hlo import order, reductions, shapes
from meshir._export.hlo.indexing import Index, Run, positions, read, write
from meshir._export.hlo.values import (
    Value,
    constant,
    convert,
    create,
    full,
    move,
    scalar,
    select,
    sign_extend,
    spread,
    types_of,
)
from meshir._export.translator import Translator, rule
from meshir.mlir import ir


@rule("mesh.matmul")
def _matmul(_: Translator, op: ir.Operation, lhs: Value, rhs: Value, init: Value) -> Value:
    if 0 in lhs.shape + rhs.shape:
        return init
    # The product's dimensions get the labels of the result's, and the summed ones further labels.
    rank = len(init.shape)
    permutation = reader.integers(op, "permutation") or range(rank)
    unused = iter(sorted(range(rank), key=permutation.__getitem__))
    batch = [next(unused) for _ in reader.integers(op, "lhs_batch")]
    summed = range(rank, rank + len(reader.integers(op, "lhs_contracting")))

    def labelled(x: Value, side: str) -> Value:
        dims = reader.integers(op, f"{side}_batch") + reader.integers(op, f"{side}_contracting")
        paired = dict(zip(dims, [*batch, *summed], strict=True))
        return x.labelled([paired[dim] if dim in paired else next(unused) for dim in x.labels])

    lhs, rhs = labelled(lhs, "lhs"), labelled(rhs, "rhs")
    return spread(reductions.contract(lhs, rhs, summed, init, reader.precision(op)), init.sizes)


@rule("mesh.barrier")
def _barrier(_: Translator, op: ir.Operation, *inputs: Value) -> list[Value]:
    return create("optimization_barrier", inputs, types_of(inputs))[1]


def _selection(op: ir.Operation, given: Sequence[Value], shape: Shape) -> list[Index]:
    """Where in the table each element of a tensor of `shape` lies."""
    labels = reader.integers(op, "index_dims")
    starts = dict(zip(reader.integers(op, "indexed_dims"), given, strict=True))
    indices: list[Index] = []
    for dim, label in enumerate(reader.integers(op, "follows")):
        run = Run(label, shape[label]) if label >= 0 else None
        if dim not in starts:
            indices.append(run or scalar(0, INT64))
            continue
        start = sign_extend(starts[dim], INT64).labelled(labels)
        indices.append(start + positions(run) if run else start)
    return indices


@rule("mesh.lookup")
def _lookup(_: Translator, op: ir.Operation, table: Value, *indices: Value) -> Value:
    shape = reader.result_shape(op)
    fill = constant(reader.elements(op.attributes["fill"])) if "fill" in op.attributes else None
    return spread(read(table, _selection(op, indices, shape), fill), dict(enumerate(shape)))


@rule("mesh.update")
def _update(_: Translator, op: ir.Operation, table: Value, new: Value, *indices: Value) -> Value:
    # The elements of one window go to different places.
    windows = set(reader.integers(op, "follows")) - set(reader.integers(op, "index_dims"))
    are_distinct = all(size == 1 or dim in windows for dim, size in new.sizes.items())
    selection = _selection(op, indices, new.shape)
    return write(table, selection, new, reader.reduction_kind(op), are_distinct)


@rule("mesh.reverse")
def _reverse(_: Translator, op: ir.Operation, x: Value) -> Value:
    return move("reverse", x, x.shape, dimensions=reader.integers(op, "dims"))


@rule("mesh.roll")
def _roll(_: Translator, op: ir.Operation, x: Value) -> Value:
    for dim, (shift, size) in enumerate(zip(reader.integers(op, "shifts"), x.shape, strict=True)):
        if 0 not in x.shape and (cut := -shift % size):
            parts = shapes.slice_along(x, dim, cut, size - cut), shapes.slice_along(x, dim, 0, cut)
            x = shapes.concatenate(parts, dim)
    return x


@rule("mesh.shifted_slices")
def _shifted_slices(_: Translator, op: ir.Operation, x: Value) -> list[Value]:
    growth = [new - old for new, old in zip(reader.result_shape(op), x.shape, strict=True)]
    return [
        shapes.pad(
            x,
            scalar(0, x.dtype),
            [-offset for offset in offsets],
            [offset + more for offset, more in zip(offsets, growth, strict=True)],
        )
        for offsets in op.attributes["offsets"]
    ]


@rule("mesh.sort")
def _sort(_: Translator, op: ir.Operation, *inputs: Value) -> list[Value]:
    if 0 in inputs[0].shape:
        return list(inputs)
    count = reader.integer(op, "num_keys")
    # An integer is its own key, and a float moves beside its key.
    carried = [i for i, x in enumerate(inputs) if i >= count or is_float(x.dtype)]
    keys = [order.sort_key(x) for x in inputs[:count]]
    results = order.sort(keys, [inputs[i] for i in carried], reader.integer(op, "dim"))
    moved = dict(enumerate(results[:count])) | dict(zip(carried, results[count:], strict=True))
    return [moved[i] for i in range(len(inputs))]


@rule("mesh.top_k")
def _top_k(_: Translator, op: ir.Operation, x: Value) -> list[Value]:
    dim, shape, dtype = (
        reader.integer(op, "dim"),
        reader.result_shape(op),
        reader.result_dtype(op, 1),
    )
    if 0 in shape:
        return [full(shape, 0, x.dtype), full(shape, 0, dtype)]
    key, places = order.sort_key(x), shapes.iota(dim, x.shape[dim], dtype)
    if shape[dim] > 1:
        ranked = order.sort([~key], [x, spread(places, x.sizes)], dim)[1:]
        return [shapes.slice_along(each, dim, 0, shape[dim]) for each in ranked]
    is_greatest = key == reductions.reduce("max", key, [dim])
    first = reductions.reduce("min", select(is_greatest, places, x.shape[dim] - 1), [dim])
    indices: list[Index] = [Run(*each) for each in x.sizes.items()]
    indices[dim] = convert(first, INT64)
    return [spread(each, dict(enumerate(shape))) for each in (read(x, indices), first)]
