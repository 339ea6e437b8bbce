"""Products that sum over dimensions. Each pair of operands becomes one `mesh.matmul`."""

import string
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from meshir._core.errors import Error
from meshir._core.mesh import is_integer
from meshir._core.types import FLOAT32, DType, as_dtype, format_type, widened
from meshir._frontends.numpy.judging import checking_arguments, judge, judge_dtype, sample
from meshir._frontends.numpy.operands import lift
from meshir._frontends.numpy.ufuncs import loop_dtypes, result_type
from meshir._ops import kernels
from meshir._ops.aliasing import suspected_view
from meshir._ops.constants import full
from meshir._ops.contraction import matmul, sum_dtype
from meshir._ops.elementwise import cast, map_broadcast
from meshir._ops.reductions import reduce
from meshir._ops.shapes import diagonal, permute, with_shape
from meshir._ops.tracer import Operand, Tracer, implements

Labels = tuple[Hashable, ...]


class _Factor(NamedTuple):
    """An operand with a label for each dimension, as in einsum."""

    array: Tracer
    labels: Labels

    @property
    def sizes(self) -> dict[Hashable, int]:
        return dict(zip(self.labels, self.array.shape, strict=True))

    def positions(self, labels: Sequence[Hashable]) -> tuple[int, ...]:
        return tuple(map(self.labels.index, labels))


def _multiply(lhs: _Factor, rhs: _Factor, labels: Labels, dtype: DType) -> Tracer:
    """The product with dimensions `labels`, summed over the others, which both factors have.

    It has the type in which `dtype` is summed.
    """
    dtype = sum_dtype(dtype, lhs.array, rhs.array)
    sizes = lhs.sizes | rhs.sizes
    shape = tuple(sizes[label] for label in labels)
    if 0 in sizes.values():
        return full(shape, 0, dtype)
    summed = [label for label in lhs.labels if label not in labels]
    if not summed:
        maps = [tuple(map(labels.index, factor.labels)) for factor in (lhs, rhs)]
        inputs = [cast(lhs.array, dtype), cast(rhs.array, dtype)]
        return map_broadcast(kernels.multiply, inputs, maps, shape, dtype)

    batch = [label for label in labels if label in lhs.labels and label in rhs.labels]
    free = [label for label in (*lhs.labels, *rhs.labels) if label not in (*batch, *summed)]
    natural = (*batch, *free)
    batched, contracted = ((lhs.positions(each), rhs.positions(each)) for each in (batch, summed))
    permutation = () if natural == labels else tuple(map(natural.index, labels))
    return matmul(lhs.array, rhs.array, batched, contracted, dtype, permutation)


def _without_broadcasts(factors: Sequence[_Factor]) -> list[_Factor]:
    """Drops each dimension of size 1 whose label has another size elsewhere."""
    sizes: dict[Hashable, int] = {}
    for factor in factors:
        for label, size in factor.sizes.items():
            if sizes.get(label, 1) == 1:
                sizes[label] = size
            elif size not in (1, sizes[label]):
                types = " and ".join(format_type(x.shape, x.dtype) for x, _ in factors)
                raise Error(f"cannot multiply {types}: size {sizes[label]} meets size {size}")
    result = []
    for factor in factors:
        kept = {label: size for label, size in factor.sizes.items() if size == sizes[label]}
        result.append(_Factor(with_shape(factor.array, tuple(kept.values())), tuple(kept)))
    return result


def _contract(
    a: Tracer, b: Tracer, axes: tuple[Sequence[int], Sequence[int]], dtype: DType, batched: bool
) -> Tracer:
    """Sums over the pairs of `axes`. If `batched`, all but the last two dimensions broadcast."""
    if [a.shape[i] for i in axes[0]] != [b.shape[i] for i in axes[1]]:
        raise Error(
            f"cannot multiply {format_type(a.shape, a.dtype)} and {format_type(b.shape, b.dtype)}: "
            f"axes {list(axes[0])} of the first and {list(axes[1])} of the second differ in size"
        )
    factors = []
    for side, x in enumerate((a, b)):
        # Sorted, the labels that are not summed give the result's order.
        labels: list[Any] = [(side, i) for i in range(x.ndim)]
        if batched:
            labels[:-2] = [(-1, i - x.ndim) for i in range(x.ndim - 2)]
        for pair, axis in enumerate(axes[side]):
            labels[axis] = pair
        # Summed in float32, narrow factors give the same result, and sooner on an accelerator.
        is_narrow = a.dtype == b.dtype and dtype == widened(x.dtype) == FLOAT32
        factors.append(_Factor(x if is_narrow else cast(x, dtype), tuple(labels)))
    result = sorted({label for f in factors for label in f.labels if isinstance(label, tuple)})
    lhs, rhs = _without_broadcasts(factors) if batched and min(a.ndim, b.ndim) > 2 else factors
    return cast(_multiply(lhs, rhs, tuple(result), dtype), dtype)


def _last_with_second_last(a: Tracer, b: Tracer) -> tuple[list[int], list[int]]:
    return ([a.ndim - 1], [max(b.ndim - 2, 0)]) if a.ndim and b.ndim else ([], [])


@implements(np.matmul, np.linalg.matmul)
def _matmul(x1: Operand, x2: Operand, dtype: DTypeLike | None = None) -> Tracer:
    a, b = lift(x1), lift(x2)
    if a.ndim == 0 or b.ndim == 0:
        raise Error("matmul takes arrays of rank 1 or more; to scale by a scalar, use *")
    dtype = loop_dtypes(np.matmul, [a, b], dtype)[-1]
    return _contract(a, b, _last_with_second_last(a, b), dtype, batched=True)


@implements(np.dot)
def _dot(a: Operand, b: Operand) -> Tracer:
    a, b = lift(a), lift(b)
    axes = _last_with_second_last(a, b)
    return _contract(a, b, axes, judge_dtype(np.dot, sample(a), sample(b)), batched=False)


@implements(np.tensordot)
def _tensordot(a: Tracer, b: Tracer, axes: Any = 2) -> Tracer:
    a, b = lift(a), lift(b)
    dtype = judge_dtype(np.tensordot, sample(a), sample(b), axes)
    with checking_arguments():
        left, right = (range(-axes, 0), range(axes)) if is_integer(axes) else axes
        pairs = normalize_axis_tuple(left, a.ndim), normalize_axis_tuple(right, b.ndim)
    return _contract(a, b, pairs, dtype, batched=False)


@implements(np.vdot)
def _vdot(a: Operand, b: Operand) -> Tracer:
    a, b = lift(a), lift(b)
    # Where the shapes agree, nothing need be flattened, and so both keep their split.
    if a.shape != b.shape:
        a, b = a.ravel(), b.ravel()
    axes = range(a.ndim), range(b.ndim)
    return _contract(a, b, axes, judge_dtype(np.vdot, sample(a), sample(b)), batched=False)


@implements(np.trace)
def _trace(
    a: Tracer, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike | None = None
) -> Tracer:
    return a.diagonal(offset, axis1, axis2).sum(-1, dtype)


@implements(np.outer)
def _outer(a: Any, b: Any) -> Tracer:
    a, b = lift(a).ravel(), lift(b).ravel()
    return _contract(a, b, ([], []), loop_dtypes(np.multiply, [a, b])[-1], batched=False)


def _diagonal(x: Tracer, labels: str) -> _Factor:
    """Leaves one dimension for each label."""
    sizes = dict(zip(labels, x.shape, strict=True))
    if x.shape != tuple(sizes[label] for label in labels):
        raise Error(f"{format_type(x.shape, x.dtype)} has unequal sizes for a repeated subscript")
    if len(sizes) == x.ndim:
        return _Factor(x, tuple(labels))
    return _Factor(diagonal(x, [list(sizes).index(label) for label in labels]), tuple(sizes))


def _sum_out(factor: _Factor, needed: set[Hashable]) -> _Factor:
    axes = [i for i, label in enumerate(factor.labels) if label not in needed]
    if not axes:
        return factor
    total = reduce(kernels.add, cast(factor.array, widened(factor.array.dtype)), axes, 0)
    return _Factor(total, tuple(label for label in factor.labels if label in needed))


@checking_arguments()
def _spell_sublists(arguments: tuple[object, ...]) -> tuple[object, ...]:
    """Turns `a, [0, 1], b, [1], [0]` into `"AB,B->A", a, b`."""
    letters = string.ascii_uppercase + string.ascii_lowercase

    def spell(sublist: Any) -> str:
        if not all(item is ... or item in range(len(letters)) for item in sublist):
            raise ValueError(f"subscripts lie in [0, {len(letters)}), unlike {sublist}")
        return "".join("..." if item is ... else letters[item] for item in sublist)

    result = f"->{spell(arguments[-1])}" if len(arguments) % 2 else ""
    return ",".join(map(spell, arguments[1::2])) + result, *arguments[:-1:2]


def _parse_einsum(
    arguments: tuple[object, ...], optimize: object
) -> tuple[list[Tracer], list[str], str]:
    from opt_einsum.parser import parse_einsum_input

    subscripts, *operands = (
        arguments if isinstance(arguments[0], str) else _spell_sublists(arguments)
    )
    arrays = [lift(x) for x in operands]
    # opt_einsum accepts more than NumPy, which checks the subscripts on one element each.
    samples = [np.zeros([1] * x.ndim) for x in arrays]
    judge(np.einsum, subscripts, *samples)
    if optimize is not False:
        judge(np.einsum_path, subscripts, *samples, optimize=optimize)
    inputs, output, _ = parse_einsum_input([subscripts, *[x.shape for x in arrays]], shapes=True)
    return arrays, inputs.split(","), output


def _order(factors: list[_Factor], output: str) -> list[tuple[int, ...]]:
    """Which factors to multiply at each step; the product goes to the end of the list."""
    if len(factors) < 3 or any(factor.array.size == 0 for factor in factors):
        return [(0, 1)] * (len(factors) - 1)
    from opt_einsum import contract_path

    subscripts = ",".join("".join(map(str, factor.labels)) for factor in factors)
    shapes = [factor.array.shape for factor in factors]
    return contract_path(f"{subscripts}->{output}", *shapes, shapes=True)[0]


@implements(np.einsum, aliases=True)
def _einsum(
    *operands: object,
    dtype: DTypeLike | None = None,
    optimize: object = False,
    casting: str = "safe",
) -> Tracer:
    arrays, inputs, output = _parse_einsum(operands, optimize)
    dtype = result_type(*[x.dtype for x in arrays]) if dtype is None else as_dtype(dtype)
    # NumPy's einsum cannot judge this, as it knows no bfloat16.
    for x in arrays:
        if not judge(np.can_cast, x.dtype, dtype, casting):
            raise Error(f"einsum cannot cast {x.dtype} to {dtype} with casting={casting!r}")
    factors = _without_broadcasts(list(map(_diagonal, [cast(x, dtype) for x in arrays], inputs)))

    for step in _order(factors, output):
        product, *chosen = [factors[i] for i in sorted(step)]
        factors = [factor for i, factor in enumerate(factors) if i not in step]
        while chosen:
            other = chosen.pop()
            needed = set(output).union(*[factor.labels for factor in (*factors, *chosen)])
            lhs = _sum_out(product, needed | set(other.labels))
            rhs = _sum_out(other, needed | set(product.labels))
            kept = dict.fromkeys(label for label in (*lhs.labels, *rhs.labels) if label in needed)
            labels = tuple(kept if factors or chosen else output)
            product = _Factor(_multiply(lhs, rhs, labels, dtype), labels)
        factors.append(product)
    result = _sum_out(factors[0], set(output))
    value = cast(permute(result.array, result.positions(output)), dtype)
    only_rearranges = len(arrays) == 1 and output and set(inputs[0]) == set(output)
    return suspected_view(arrays[0], value) if only_rearranges else value.duplicate()
