"""Traces a JAX function by replaying its jaxpr. Only `from_jax` needs JAX installed."""

import functools
import importlib.util
from collections.abc import Callable
from typing import Any

from meshir._core.errors import Error
from meshir._ops.tracer import Tracer


def from_jax(fn: Callable[..., object]) -> Callable[..., Any]:
    """Makes the JAX function `fn` traceable by `jit`.

    Outside a trace the result runs `fn` with JAX, which is then what `check` compares with.
    """
    if not callable(fn):
        raise Error(f"from_jax takes a function, not {type(fn).__name__}")
    if importlib.util.find_spec("jax") is None:
        raise Error("from_jax needs JAX; install meshir[jax]")
    from meshir._frontends.jax.replay import call

    @functools.wraps(fn, updated=())
    def traceable(*args: object, **kwargs: object) -> Tracer:
        return call(fn, args, kwargs)

    return traceable
