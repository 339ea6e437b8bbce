"""Calls of jitted functions within a trace.

A call is inlined, so that it fuses with its neighbours. But if each of n functions calls the next
twice, that makes 2^n copies. So once a function has proved to expand into many calls, it is traced
as a function of the module, once for each signature.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from meshir._core.keys import exact_key, is_hashable
from meshir._core.mesh import PartitionSpec
from meshir._core.tree import Structure, flatten, unflatten
from meshir._core.types import DType
from meshir._ops.context import Scope, Trace, current_trace
from meshir._ops.tracer import Tracer
from meshir.mlir import ir

# Only calls that make calls count, so that a layer made of many small helpers stays inline.
_MAX_INLINED_CALLS = 16


class Calls:
    """What is known of the calls within one outermost call.

    It lasts no longer, since the caller may change what the functions close over.
    """

    def __init__(self) -> None:
        self.count = 0
        self.branching = 0
        self.large: set[Hashable] = set()
        self.callees: dict[Hashable, Callee] = {}


class _Result(NamedTuple):
    """The type of a traced result."""

    shape: tuple[int, ...]
    dtype: DType
    weak: bool
    spec: PartitionSpec | None


class Callee:
    """A private function. Traced values that it closes over become further arguments."""

    def __init__(self, trace: Trace, name: str) -> None:
        self._trace = trace
        self._symbol, self._op = trace.add_function(name)
        self._body = trace.add_block(self._op.regions[0], [])
        self._captures: dict[int, tuple[Tracer, ir.Value]] = {}
        self._results: list[Any] = []
        self._structure: Structure = None

    def capture(self, x: Tracer) -> ir.Value:
        if id(x) not in self._captures:
            self._captures[id(x)] = x, self._add_argument(x)
        return self._captures[id(x)][1]

    def is_callable(self) -> bool:
        return all(x.is_in_scope() for x, _ in self._captures.values())

    def define(self, function: Callable[[list[Any]], Any], leaves: list[object]) -> None:
        trace = self._trace
        with trace.entering(Scope(trace, trace.scope.depth + 1, callee=self), self._body):
            arguments = [
                Tracer(self._add_argument(x), *_describe(x)) if isinstance(x, Tracer) else x
                for x in leaves
            ]
            results, self._structure = flatten(function(arguments))
            trace.end_function(self._op, [x.value for x in results if isinstance(x, Tracer)])
        self._results = [_describe(x) if isinstance(x, Tracer) else _own(x) for x in results]

    def call(self, leaves: list[Any]) -> Any:
        captured = [x for x, _ in self._captures.values()]
        operands = [x.value for x in (*leaves, *captured) if isinstance(x, Tracer)]
        op = self._trace.emit("func.call", operands, self._result_types(), {"callee": self._symbol})
        values = iter(op.results)
        results = [
            Tracer(next(values), *x) if isinstance(x, _Result) else _own(x) for x in self._results
        ]
        return unflatten(self._structure, results)

    def _add_argument(self, x: Tracer) -> ir.Value:
        return self._body.add_argument(self._trace.type(x.shape, x.dtype), self._trace.location())

    def _result_types(self) -> list[ir.Type]:
        return [self._trace.type(x.shape, x.dtype) for x in self._results if isinstance(x, _Result)]


def _describe(x: Tracer) -> _Result:
    return _Result(x.shape, x.dtype, x.weak, x.spec)


def _own(constant: object) -> Any:
    """Each caller may write to the array that it gets."""
    return constant.copy() if isinstance(constant, np.ndarray) else constant


def _leaf_key(leaf: object) -> Any:
    if isinstance(leaf, Tracer):
        return _describe(leaf)
    if type(leaf) is np.ndarray:
        return leaf.shape, leaf.dtype, leaf.tobytes()
    return exact_key(leaf)


def call(
    function: Callable[[list[Any]], Any],
    leaves: list[Any],
    name: str,
    identity: Hashable,
    signature: Hashable = None,
) -> Any:
    """`function(leaves)`. All else that it depends on is in `identity` and `signature`."""
    trace = current_trace()
    outer = trace.calls
    calls = trace.calls = outer or Calls()
    calls.count += 1
    count, branching = calls.count, calls.branching
    try:
        # In a manual region, types depend on the caller's.
        if identity in calls.large and trace.scope.region is None:
            key = identity, signature, trace.narrow_sums, *map(_leaf_key, leaves)
            if is_hashable(key):
                if key not in calls.callees or not calls.callees[key].is_callable():
                    callee = Callee(trace, name)
                    callee.define(function, leaves)
                    calls.callees[key] = callee
                calls.branching += 1
                return calls.callees[key].call(leaves)
        result = function(leaves)
        calls.branching += calls.count > count
        if calls.branching - branching > _MAX_INLINED_CALLS:
            calls.large.add(identity)
        return result
    finally:
        trace.calls = outer
