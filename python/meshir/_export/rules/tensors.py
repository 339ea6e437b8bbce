"""The tensor dialect. A dynamic size must follow from those of the arguments."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from meshir._core.errors import Error
from meshir._core.types import INT64, Shape
from meshir._export import reader
from meshir._export.hlo import shapes
from meshir._export.hlo.indexing import Index, Run, is_inside, positions, read, write
from meshir._export.hlo.values import Value, constant, convert, full, scalar, spread
from meshir._export.rules.structured import generate
from meshir._export.translator import Translator, known_size, rule
from meshir.mlir import ir


def mixed(op: ir.Operation, names: Iterable[str], dynamic: Iterable[Value]) -> list[list[Value]]:
    """The lists of numbers called `names`, whose gaps the operands `dynamic` fill in turn."""
    gap, values = ir.ShapedType.get_dynamic_size(), iter(dynamic)
    return [
        [next(values) if n == gap else scalar(n, INT64) for n in reader.integers(op, name)]
        for name in names
    ]


def _shape(op: ir.Operation, dynamic: Sequence[Value]) -> Shape:
    sizes = map(known_size, dynamic)
    return tuple(next(sizes) if size is None else size for size in reader.result_shape(op))


@rule("tensor.empty")
def _empty(_: Translator, op: ir.Operation, *sizes: Value) -> Value:
    return full(_shape(op, sizes), 0, reader.result_dtype(op))


@rule("tensor.splat")
def _splat(_: Translator, op: ir.Operation, element: Value, *sizes: Value) -> Value:
    return spread(element, dict(enumerate(_shape(op, sizes))))


@rule("tensor.generate")
def _generate(translator: Translator, op: ir.Operation, *sizes: Value) -> Value:
    return generate(translator, op, _shape(op, sizes))


@rule("tensor.from_elements")
def _from_elements(_: Translator, op: ir.Operation, *elements: Value) -> Value:
    shape = reader.result_shape(op)
    if len(elements) == 1 and not shape:
        return elements[0]
    if not elements:
        return full(shape, 0, reader.result_dtype(op))
    return shapes.reshape(shapes.concatenate([shapes.reshape(x, [1]) for x in elements], 0), shape)


def _check_position(translator: Translator, x: Value, indices: Sequence[Value]) -> None:
    for index, size in zip(indices, x.shape, strict=True):
        translator.require(is_inside(index, size), "index {} is out of bounds", index)


def _as_index(translator: Translator, source: ir.Value, index: Value) -> Index:
    """A loop's own index can take a dimension whole."""
    owner = source.owner
    if (
        translator.loops
        and not isinstance(owner, ir.Block)
        and owner.operation.name == "linalg.index"
    ):
        return Run(*index.labels, *index.shape) if index.labels else index
    return index


@rule("tensor.extract")
def _extract(translator: Translator, op: ir.Operation, x: Value, *indices: Value) -> Value:
    if translator.loops is None:
        _check_position(translator, x, indices)
        return read(x, indices)
    # The padding of a shard may hold any index.
    pairs = zip(list(op.operands)[1:], indices, strict=True)
    return read(x, [_as_index(translator, *pair) for pair in pairs], scalar(0, x.dtype))


@rule("tensor.insert")
def _insert(translator: Translator, op: ir.Operation, new: Value, x: Value, *at: Value) -> Value:
    _check_position(translator, x, at)
    return write(x, at, new)


@rule("tensor.dim")
def _dim(translator: Translator, op: ir.Operation, x: Value, dim: Value) -> Value:
    if dim.number in range(len(x.shape)):
        return scalar(x.shape[dim.number], INT64)
    sizes = constant(np.array(x.shape, INT64))
    _check_position(translator, sizes, [dim])
    return read(sizes, [dim])


@rule("tensor.rank")
def _rank(_: Translator, op: ir.Operation, x: Value) -> Value:
    return scalar(len(x.shape), INT64)


@rule("tensor.cast")
def _cast(_: Translator, op: ir.Operation, x: Value) -> Value:
    if any(a not in (None, b) for a, b in zip(reader.result_shape(op), x.shape, strict=False)):
        raise Error(f"a tensor of shape {x.shape} is not a {op.results[0].type}")
    return x


@rule("tensor.collapse_shape")
def _collapse(_: Translator, op: ir.Operation, x: Value) -> Value:
    groups = op.attributes["reassociation"]
    return shapes.reshape(x, [math.prod(x.shape[dim.value] for dim in dims) for dims in groups])


@rule("tensor.expand_shape")
def _expand(_: Translator, op: ir.Operation, x: Value, *dynamic: Value) -> Value:
    (sizes,) = mixed(op, ["static_output_shape"], dynamic)
    return shapes.reshape(x, list(map(known_size, sizes)))


@rule("tensor.reshape")
def _reshape(translator: Translator, op: ir.Operation, x: Value, sizes: Value) -> Value:
    owner, shape = op.operands[1].owner, reader.result_shape(op)
    if None not in shape:
        return shapes.reshape(x, shape)
    name = "" if isinstance(owner, ir.Block) else owner.operation.name
    if name == "arith.constant":
        given = np.broadcast_to(reader.elements(owner.attributes["value"]), sizes.shape).tolist()
    elif name == "tensor.from_elements":
        given = [known_size(convert(translator[size], INT64)) for size in owner.operands]
    else:
        given = [known_size(sizes)] * len(shape)
    return shapes.reshape(x, given)


class _Slice:
    """The part of `whole` that a slicing op names."""

    def __init__(
        self, translator: Translator, op: ir.Operation, whole: Value, dynamic: Sequence[Value]
    ) -> None:
        names = "static_offsets", "static_sizes", "static_strides"
        self.starts, sizes, self.steps = mixed(op, names, dynamic)
        self.shape = tuple(map(known_size, sizes))
        # It is a box if it is known to fit, wherever it starts.
        self.is_box = 0 not in self.shape
        for first, size, step, bound in zip(
            self.starts, self.shape, self.steps, whole.shape, strict=True
        ):
            if size:
                fits = is_inside(first, bound) & is_inside(step * (size - 1) + first, bound)
                translator.require(fits, "a slice from offset {} is out of bounds", first)
                self.is_box &= fits.number != 0 and 0 < (step.number or 0) * (size - 1) + 1 <= bound
                self.is_box &= (step.number or 0) > 0

    def indices(self) -> list[Index]:
        runs = [Run(*each) for each in enumerate(self.shape)]
        return [
            run if (first.number, step.number) == (0, 1) else positions(run) * step + first
            for run, first, step in zip(runs, self.starts, self.steps, strict=True)
        ]


@rule("tensor.extract_slice")
def _extract_slice(translator: Translator, op: ir.Operation, x: Value, *dynamic: Value) -> Value:
    part = _Slice(translator, op, x, dynamic)
    if part.is_box:
        found = shapes.slice_box(x, part.starts, part.shape, [step.number for step in part.steps])
    else:
        found = spread(read(x, part.indices()), dict(enumerate(part.shape)))
    # Dimensions of size 1 may be dropped, but never a dynamic one.
    gap = ir.ShapedType.get_dynamic_size()
    given = zip(reader.integers(op, "static_sizes"), part.shape, strict=True)
    return shapes.reshape(found, _shape(op, [scalar(n, INT64) for s, n in given if s == gap]))


@rule("tensor.insert_slice")
def _insert_slice(
    translator: Translator, op: ir.Operation, new: Value, x: Value, *dynamic: Value
) -> Value:
    part = _Slice(translator, op, x, dynamic)
    new = shapes.reshape(new, part.shape)
    if part.is_box and all(step.number == 1 for step in part.steps):
        return shapes.update_box(x, new, part.starts)
    are_distinct = all(not low <= 0 <= high for low, high in (step.bounds for step in part.steps))
    return write(x, part.indices(), new, are_distinct=are_distinct)


@rule("tensor.concat")
def _concat(_: Translator, op: ir.Operation, *parts: Value) -> Value:
    return shapes.concatenate(parts, reader.integer(op, "dim"))


@rule("tensor.pad")
def _pad(translator: Translator, op: ir.Operation, x: Value, *dynamic: Value) -> Value:
    starts, ends = mixed(op, ["static_low", "static_high"], dynamic)
    block = op.regions[0].blocks[0]
    is_uniform = not any(list(position.uses) for position in block.arguments)
    if is_uniform and all(amount.number is not None for amount in starts + ends):
        (filler,) = translator.run(block, [])
        return shapes.pad(x, filler, list(map(known_size, starts)), list(map(known_size, ends)))
    shape = tuple(
        known_size(low + size + high) if declared is None else declared
        for declared, low, size, high in zip(
            reader.result_shape(op), starts, x.shape, ends, strict=True
        )
    )
    for amount in starts + ends:
        translator.require(amount >= 0, "size {} is negative", amount)
    return shapes.update_box(generate(translator, op, shape), x, starts)
