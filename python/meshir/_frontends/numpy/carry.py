"""The state of a traced loop, whose type is known only once the body is traced.

A Python scalar in it takes the type that the body gives, and the body must then be traced again.
If every loop of a nest did so, the innermost would be traced 2^n times. So the first trace of a
body with such a carry is a *rehearsal*, in which inner loops need only find their results' types.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from meshir._core.errors import Error
from meshir._core.tree import flatten, flatten_like, paths, unflatten
from meshir._core.types import DType, format_type, is_float
from meshir._frontends.numpy.operands import check_fits, lift
from meshir._frontends.numpy.ufuncs import result_type
from meshir._ops.context import Rehearsal
from meshir._ops.control import Block, Carry, Tensors, Value, dependents
from meshir._ops.tracer import Tracer


def common_type(first: Tracer, second: Tracer, name: str, mismatch: str) -> tuple[DType, bool]:
    """The dtype and weakness that both can take. Only Python scalars may change theirs."""
    weak = first.weak and second.weak
    dtype = first.dtype
    if (first.weak or second.weak) and second.dtype != dtype:
        dtype = result_type(first, second)
    if first.shape != second.shape or any(x.dtype != dtype for x in (first, second) if not x.weak):
        types = [format_type(x.shape, x.dtype) for x in (first, second)]
        raise Error(f"{name} {mismatch.format(*types)}; they must be equal")
    return dtype, weak


def is_known_to_fit(value: object, dtype: DType) -> bool:
    if type(value) is not int or dtype.kind not in "iu":
        return False
    return np.iinfo(dtype).min <= value <= np.iinfo(dtype).max


def convert(x: Tracer, dtype: DType, source: object) -> Tracer:
    """`x`, which was lifted from `source`, as `dtype`. A Python integer must fit."""
    return lift(x if is_known_to_fit(source, dtype) else check_fits(x, dtype), dtype)


class TreeCarry(Carry):
    """Dicts, lists and tuples, in which Python scalars widen to what the body gives."""

    def __init__(self, init: object) -> None:
        self._leaves, self._structure = flatten(init)
        super().__init__([lift(leaf) for leaf in self._leaves])
        self._wanted = [(x.dtype, x.weak) for x in self.inits]
        self._arguments: list[Value] = []
        self._returned: list[tuple[Value, bool]] = []
        # Of an enclosing loop, and our own.
        self._outer_rehearsal = self._trace.scope.rehearsal
        needs_one = not self._outer_rehearsal and any(x.weak for x in self.inits)
        self._rehearsal = Rehearsal() if needs_one else None

    def enter(self, arguments: Sequence[Value]) -> Tensors:
        self._arguments = list(arguments)
        self._trace.scope.rehearsal = self._outer_rehearsal or self._rehearsal
        return super().enter(arguments)

    def to_tree(self, state: Tensors) -> Any:
        return unflatten(self._structure, state)

    def from_tree(self, result: object) -> Tensors:
        """The next state, given what the body returned."""
        leaves = flatten_like(self._structure, result, "the returned carry")
        mismatch = "enters the loop as {} but comes back as {}"
        state, self._returned = [], []
        for i, name in enumerate(paths(self._structure, "the carry")):
            leaf = lift(leaves[i])
            self._wanted[i] = common_type(self.inits[i], leaf, name, mismatch)
            self._returned.append((leaf.value, leaf.weak))
            state.append(convert(leaf, self._wanted[i][0], leaves[i]))
        return state

    def settle(self, body: Block, outputs: Sequence[Value] = ()) -> bool:
        """Converts the initial values as `from_tree` found."""
        changed = [i for i, x in enumerate(self.inits) if (x.dtype, x.weak) != self._wanted[i]]
        for i in changed:
            x = convert(self.inits[i], self._wanted[i][0], self._leaves[i])
            self.inits[i] = Tracer(x.value, x.shape, *self._wanted[i])
        rehearsal, self._rehearsal = self._rehearsal, None
        if not super().settle(body) or (rehearsal and rehearsal.is_spoiled):
            return False
        if changed and self._outer_rehearsal and self._has_final_types(body, changed, outputs):
            self._outer_rehearsal.is_spoiled = True
            return True
        return not changed

    def _has_final_types(self, body: Block, changed: list[int], outputs: Sequence[Value]) -> bool:
        """Whether tracing `body` again would give the loop's results the types that they have."""
        fixed = {value for value, weak in self._returned if not weak}
        fixed -= {value for value, weak in self._returned if weak}
        pairs = zip(self._returned, self.inits, strict=True)
        scalars = [(value, is_float(x.dtype)) for (value, _), x in pairs if x.weak]
        if not scalars and not outputs:
            return True
        arguments = [(self._arguments[i], self.inits[i].weak) for i in changed]
        retyped = dependents(body, [value for value, _ in arguments], fixed)
        # A Python float is the widest scalar, so only meeting an array changes its type.
        typed = dependents(body, [value for value, weak in arguments if not weak], fixed)
        return retyped.isdisjoint(outputs) and not any(
            value in (typed if is_widest else retyped) for value, is_widest in scalars
        )
