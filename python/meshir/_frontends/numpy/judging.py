"""Lets NumPy judge a call: whether its arguments are legal, and what type its result has."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from meshir._core.errors import Error
from meshir._core.types import DType, as_dtype
from meshir._frontends.numpy.operands import as_operand
from meshir._ops.tracer import BadArguments, Tracer


@contextmanager
def checking_arguments() -> Iterator[None]:
    """Blames the caller for what the block raises. Anywhere else, the fault would be ours."""
    try:
        yield
    except Error:
        raise
    except (TypeError, ValueError, LookupError, ArithmeticError, AttributeError) as error:
        raise BadArguments(str(error)) from None


def sample(operand: object) -> Any:
    """One element with the rank and type of `operand`. A known scalar stands for itself."""
    x = as_operand(operand)
    if not isinstance(x, Tracer):
        return np.zeros((1,) * x.ndim, x.dtype) if np.ndim(x) else x
    zeros = np.zeros((1,) * x.ndim, x.dtype)
    return zeros.item() if x.weak else zeros


def hollow(x: Tracer) -> np.ndarray:
    """An array of the shape of `x` that takes no memory, for functions that return views."""
    return np.broadcast_to(np.False_, x.shape)


def judge(function: Callable[..., object], /, *args: object, **kwargs: object) -> Any:
    """Calls NumPy's `function`, whose arrays are samples or hollow."""
    with checking_arguments(), np.errstate(all="ignore"):
        return function(*args, **kwargs)


def judge_dtype(function: Callable[..., object], /, *args: object, **kwargs: object) -> DType:
    return as_dtype(np.asarray(judge(function, *args, **kwargs)).dtype)
