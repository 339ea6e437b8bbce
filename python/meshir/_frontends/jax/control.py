"""Primitives that run jaxprs, or only annotate a value."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from meshir._core.mesh import PartitionSpec
from meshir._frontends import numpy as traced
from meshir._frontends.numpy.operands import lift
from meshir._ops import calls
from meshir._ops.tracer import Tracer


class Subprogram(ABC):
    """What a jaxpr among an equation's parameters has become when a rule gets it."""

    result_shapes: list[tuple[int, ...]]

    @abstractmethod
    def __call__(self, *arguments: object) -> list[Any]: ...


def _call(*operands: object, **parameters: object) -> list[object]:
    (callee,) = (value for value in parameters.values() if isinstance(value, Subprogram))
    return calls.call(lambda leaves: callee(*leaves), list(operands), "jaxpr", callee)


def _scan(
    *operands: object,
    jaxpr: Subprogram,
    num_consts: int,
    num_carry: int,
    length: int,
    reverse: bool,
    **_: object,
) -> list[object]:
    constants, rest = operands[:num_consts], list(operands[num_consts:])

    def body(carry: list[object], xs: list[object]) -> tuple[list[object], list[object]]:
        results = jaxpr(*constants, *carry, *xs)
        return results[:num_carry], results[num_carry:]

    carry, ys = traced.scan(body, rest[:num_carry], rest[num_carry:], length, reverse=reverse)
    return [*carry, *ys]


def _while(
    *operands: Any,
    cond_jaxpr: Subprogram,
    body_jaxpr: Subprogram,
    cond_nconsts: int,
    body_nconsts: int,
    **_: Any,
) -> list[object]:
    first_carry = cond_nconsts + body_nconsts

    def holds(carry: list[object]) -> Tracer:
        return lift(cond_jaxpr(*operands[:cond_nconsts], *carry)[0])

    def body(carry: list[Any]) -> list[object]:
        results = body_jaxpr(*operands[cond_nconsts:first_carry], *carry)
        if not cond_jaxpr.result_shapes[0]:
            return results
        # Under vmap each example has a predicate, and stops on its own.
        going = holds(carry)
        return [
            np.where(np.expand_dims(going, tuple(range(going.ndim, new.ndim))), new, old)
            for new, old in zip(results, carry, strict=True)
        ]

    return traced.while_loop(lambda carry: holds(carry).any(), body, list(operands[first_carry:]))


def _cond(index: Any, *operands: Any, branches: Sequence[Subprogram], **_: object) -> list[object]:
    def choose(first: int, end: int) -> list[object]:
        if end - first == 1:
            return branches[first](*operands)
        middle = (first + end) // 2
        return traced.cond(
            index < middle, lambda: choose(first, middle), lambda: choose(middle, end)
        )

    return (
        choose(0, len(branches)) if isinstance(index, Tracer) else branches[int(index)](*operands)
    )


def _platform_index(*, platforms: Sequence[Sequence[str] | None], **_: object) -> int:
    """`None` stands for the default."""
    return next(i for i, names in enumerate(platforms) if names is None or "cpu" in names)


def _sharding_constraint(
    x: object, *, sharding: Any, unconstrained_dims: object, **_: object
) -> Any:
    if unconstrained_dims or not isinstance(sharding, jax.NamedSharding):
        return x
    return traced.constrain(x, PartitionSpec(*sharding.spec))


_CALLS = "jit closed_call core_call remat2 custom_jvp_call custom_vjp_call custom_vmap_call"

RULES: dict[str, Callable[..., Any]] = {
    "scan": _scan,
    "while": _while,
    "cond": _cond,
    "platform_index": _platform_index,
    "sharding_constraint": _sharding_constraint,
}
RULES |= dict.fromkeys(_CALLS.split(), _call)
RULES |= dict.fromkeys(["copy", "name", "stop_gradient"], lambda x, **_: x)
RULES |= dict.fromkeys(["device_put", "optimization_barrier"], lambda *xs, **_: xs)
