"""Ops that rearrange, repeat or join elements."""

import math
from collections.abc import Sequence

from meshir._core.types import Number, Shape, replaced
from meshir._ir import attributes as attrs
from meshir._ir.attributes import i64_array, segment_sizes
from meshir._ops.constants import full
from meshir._ops.scalar import Scalar, loop_index
from meshir._ops.structured import emit, emit_with_body, empty, generic, structured
from meshir._ops.tracer import Tracer
from meshir.mlir import ir


def _groups(source: Shape, target: Shape) -> list[tuple[list[int], list[int]]]:
    """The shortest runs of dimensions with equal products. Spare units join the next run."""
    groups: list[tuple[list[int], list[int]]] = []
    i = j = 0
    while i < len(source) and j < len(target):
        left, right = [i], [j]
        have, want = source[i], target[j]
        while have != want:
            if have < want:
                left.append(i := i + 1)
                have *= source[i]
            else:
                right.append(j := j + 1)
                want *= target[j]
        groups.append((left, right))
        i, j = i + 1, j + 1
    if groups:
        groups[-1][0].extend(range(i, len(source)))
        groups[-1][1].extend(range(j, len(target)))
    return groups


def with_shape(x: Tracer, shape: Shape) -> Tracer:
    """Reshapes, merging no more dimensions than it must, so that the others keep their split."""
    if x.shape == shape:
        return x
    if x.size == 0:
        return full(shape, 0, x.dtype)
    groups = _groups(x.shape, shape)
    merged = tuple(math.prod(x.shape[i] for i in left) for left, _ in groups)
    if x.shape != merged:
        runs = attrs.reassociation([left for left, _ in groups])
        x = emit("tensor.collapse_shape", [x.value], merged, x.dtype, reassociation=runs)
    if shape != merged:
        runs = attrs.reassociation([right for _, right in groups])
        attributes = {"reassociation": runs, "static_output_shape": i64_array(shape)}
        x = emit("tensor.expand_shape", [x.value], shape, x.dtype, **attributes)
    return x


def permute(x: Tracer, order: Sequence[int]) -> Tracer:
    if list(order) == list(range(x.ndim)):
        return x
    init = empty(tuple(x.shape[i] for i in order), x.dtype)
    attributes = {"permutation": i64_array(order)}
    return structured("linalg.transpose", [x], init, attributes, lambda element, _: element)


def broadcast(x: Tracer, shape: Shape, dims: Sequence[int]) -> Tracer:
    """Dimension i of `x` becomes `dims[i]` of the result, and has its size or size 1."""
    pairs = zip(dims, x.shape, strict=True)
    loops = tuple(dim if size == shape[dim] else None for dim, size in pairs)
    return generic(lambda element: element, [x], [loops], shape, x.dtype)


def concatenate(parts: Sequence[Tracer], axis: int) -> Tracer:
    """The parts have one dtype, and differ in size only along `axis`."""
    first = parts[0]
    shape = replaced(first.shape, axis, sum(x.shape[axis] for x in parts))
    parts = [x for x in parts if x.size]
    if len(parts) < 2:
        return parts[0] if parts else full(shape, 0, first.dtype)
    return emit("tensor.concat", [x.value for x in parts], shape, first.dtype, dim=attrs.i64(axis))


def pad_with(x: Tracer, low: list[int], high: list[int], number: Number) -> Tracer:
    shape = tuple(map(sum, zip(low, x.shape, high, strict=True)))
    if shape == x.shape:
        return x
    if x.size == 0:
        return full(shape, number, x.dtype)
    value = Scalar.constant(number, x.dtype)
    attributes = {"static_low": i64_array(low), "static_high": i64_array(high)}
    attributes |= segment_sizes(1, 0, 0)
    indices = [ir.IndexType.get()] * x.ndim
    return emit_with_body(
        "tensor.pad", [x.value], shape, x.dtype, attributes, indices, lambda *_: value
    )


def reverse(x: Tracer, axes: Sequence[int]) -> Tracer:
    dims = sorted(axis for axis in axes if x.shape[axis] > 1)
    if not dims or x.size == 0:
        return x
    return emit("mesh.reverse", [x.value], x.shape, x.dtype, dims=i64_array(dims))


def roll(x: Tracer, shifts: Sequence[int]) -> Tracer:
    """Moves the elements up by a shift for each dimension, and those past the end to the start."""
    shifts = [shift % max(size, 1) for shift, size in zip(shifts, x.shape, strict=True)]
    if not any(shifts) or x.size == 0:
        return x
    return emit("mesh.roll", [x.value], x.shape, x.dtype, shifts=i64_array(shifts))


def diagonal(x: Tracer, dims: Sequence[int]) -> Tracer:
    """Dimension i of `x` becomes `dims[i]` of the result. Those that meet have one size."""
    sizes, source = dict(zip(dims, x.shape, strict=True)), x.value

    def element() -> Scalar:
        return Scalar.extract(source, x.dtype, *map(loop_index, dims))

    return generic(element, [], [], tuple(sizes[dim] for dim in range(len(sizes))), x.dtype)
