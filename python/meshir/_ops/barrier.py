"""Keeps what is computed again, to save memory, from being merged with the first time."""

from collections.abc import Sequence

from meshir._ops.structured import emit_several
from meshir._ops.tracer import Tracer


def barrier(values: Sequence[Tracer]) -> list[Tracer]:
    """`values`, as new ones."""
    types = [(x.shape, x.dtype) for x in values]
    return emit_several("mesh.barrier", values, types, {}) if values else []
