"""Reads at indices that are known only at run time."""

from meshir._core.types import Shape
from meshir._ops.context import current_trace
from meshir._ops.elementwise import broadcast_loops
from meshir._ops.scalar import Scalar, index_constant, loop_index
from meshir._ops.structured import generic
from meshir._ops.tracer import Tracer
from meshir.mlir import ir


def _wrap_index(index: Scalar, size: int) -> ir.Value:
    operands = [index.to_index(), index_constant(size)]
    return current_trace().emit("mesh.wrap_index", operands, [ir.IndexType.get()]).result


def lookup(x: Tracer, indices: dict[int, Tracer], common: Shape, position: int) -> Tracer:
    """Indexes some axes of `x`. A negative index wraps, and one out of range fails the run.

    The indices broadcast from the right to `common`, which goes at `position` among the other axes.
    """
    kept = [axis for axis in range(x.ndim) if axis not in indices]
    sizes = [x.shape[axis] for axis in kept]
    shape = (*sizes[:position], *common, *sizes[position:])

    def element(*looked_up: Scalar) -> Scalar:
        at = {a: _wrap_index(i, x.shape[a]) for a, i in zip(indices, looked_up, strict=True)}
        at |= {a: loop_index(i + len(common) * (i >= position)) for i, a in enumerate(kept)}
        return Scalar.extract(x.value, x.dtype, *[at[axis] for axis in range(x.ndim)])

    maps = [broadcast_loops(index.shape, common, position) for index in indices.values()]
    return generic(element, list(indices.values()), maps, shape, x.dtype)


def lookup_along(x: Tracer, index: Tracer, axis: int, shape: Shape) -> Tracer:
    """`lookup` where the other axes of `x` and `index` pair up. Both broadcast to `shape`."""

    def element(looked_up: Scalar) -> Scalar:
        at = [index_constant(0) if n == 1 else loop_index(i) for i, n in enumerate(x.shape)]
        at[axis] = _wrap_index(looked_up, x.shape[axis])
        return Scalar.extract(x.value, x.dtype, *at)

    return generic(element, [index], [broadcast_loops(index.shape, shape)], shape, x.dtype)
