"""The gradient of n slices of a tensor is a sum of n padded copies. Here it becomes one join."""

import itertools

from meshir._core.types import Shape, replaced
from meshir._frontends.stablehlo.tensor import Deferred, Tensor, splat
from meshir._ops.shapes import concatenate, pad_with
from meshir._ops.tracer import Tracer


class Pieces(Deferred):
    """Zeros, but for `parts`, which are keyed by their start along `axis`."""

    def __init__(self, parts: dict[int, Tensor], axis: int, shape: Shape) -> None:
        super().__init__(shape, next(iter(parts.values())).dtype)
        self.parts, self.axis = dict(sorted(parts.items())), axis

    def gaps(self) -> list[int]:
        """Before each part, and after the last. One is negative where parts overlap."""
        ends = [0, *[start + x.shape[self.axis] for start, x in self.parts.items()]]
        starts = [*self.parts, self.shape[self.axis]]
        return [start - end for start, end in zip(starts, ends, strict=True)]

    def emit(self) -> Tracer:
        before, *between, after = self.gaps()
        run = []
        for x, gap in itertools.zip_longest(self.parts.values(), between):
            run.append(x.tracer)
            if gap:
                run.append(splat(0, self.dtype, replaced(self.shape, self.axis, gap)).tracer)
        low, high = (list(replaced([0] * len(self.shape), self.axis, n)) for n in (before, after))
        return pad_with(concatenate(run, self.axis), low, high, 0)


def add_pieces(a: Tensor, b: Tensor) -> Tensor | None:
    """The sum, if no element comes from both."""
    left, right = a.source, b.source
    if not (isinstance(left, Pieces) and isinstance(right, Pieces) and a.is_plain and b.is_plain):
        return None
    if left.axis != right.axis or left.parts.keys() & right.parts.keys():
        return None
    both = Pieces(left.parts | right.parts, left.axis, a.shape)
    return Tensor(both) if min(both.gaps()) >= 0 else None
