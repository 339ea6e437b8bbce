"""Reshapes that only insert or delete dimensions of size 1."""

from collections.abc import Sequence
from dataclasses import dataclass

from meshir._core.errors import Error
from meshir._core.mesh import as_tuple, is_integer
from meshir.mlir import ir
from meshir.mlir._mlir_libs import _meshir


@dataclass(frozen=True)
class ShapeEqualityDescriptor:
    """Two shapes are the same once these dimensions are left out. Both lists ascend."""

    __module__ = "meshir"

    deleted_dimensions: list[int]
    inserted_dimensions: list[int]


def _as_sizes(shape: Sequence[int | None]) -> list[int]:
    sizes = as_tuple(shape)
    if shape is None or not all(n is None or (is_integer(n) and 0 <= n < 2**63) for n in sizes):
        raise Error(f"a shape holds None or integers from 0 to 2^63 - 1, not {shape!r:.60}")
    return [ir.ShapedType.get_dynamic_size() if n is None else int(n) for n in sizes]


def inserted_or_deleted_unit_dims(
    pre: Sequence[int | None], post: Sequence[int | None]
) -> ShapeEqualityDescriptor | None:
    """The dimensions of size 1 that `pre` loses and `post` gains, or `None` if more differs.

    Of a run of such dimensions, the leftmost are kept. Each shape may have one dynamic size,
    `None`; with more there is no telling, and no result.
    """
    found = _meshir.get_unit_dims(_as_sizes(pre), _as_sizes(post))
    return None if found is None else ShapeEqualityDescriptor(*found)
