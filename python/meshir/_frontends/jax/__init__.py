"""Traces a JAX function through its StableHLO. Only `from_jax` needs JAX installed."""

import functools
from collections.abc import Callable
from typing import Any

from meshir._core.errors import Error
from meshir._core.foreign import require_jax


def from_jax(fn: Callable[..., object]) -> Callable[..., Any]:
    """Makes the JAX function `fn` traceable by `jit`. Arguments and results may be any pytrees.

    Outside a trace the result runs `fn` with JAX, which is then what `check` compares with.
    """
    if not callable(fn):
        raise Error(f"from_jax takes a function, not {type(fn).__name__}")
    require_jax("from_jax")
    from meshir._frontends.jax.lowering import call

    @functools.wraps(fn, updated=())
    def traceable(*args: object, **kwargs: object) -> Any:
        return call(fn, args, kwargs)

    return traceable
