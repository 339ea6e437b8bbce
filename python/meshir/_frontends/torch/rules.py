"""The table that says how each ATen op is traced."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import torch

from meshir._core.types import DType, Shape

_Rule = TypeVar("_Rule", bound=Callable[..., Any])

# By a name such as `max.dim`, or such as `add` for all overloads that have no rule of their own.
# A rule takes a `Result`, and then the op's arguments, with a tracer for each tensor.
RULES: dict[str, Callable[..., Any]] = {}


class Result(NamedTuple):
    """What PyTorch has inferred of an op's first result. A rule's own is converted to `dtype`."""

    shape: Shape
    dtype: DType
    node: torch.fx.Node

    def is_used(self, position: int) -> bool:
        """For an op with several results. A rule may give `None` for one that is not."""
        return any(user.args[1] == position and user.users for user in self.node.users)


def rule(names: str) -> Callable[[_Rule], _Rule]:
    def register(function: _Rule) -> _Rule:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return register


def axis_of(dim: int, rank: int) -> int:
    """PyTorch lets a tensor of rank 0 be addressed as one of rank 1."""
    return dim % max(rank, 1)


def axes_of(dims: int | Sequence[int] | None, rank: int) -> list[int]:
    """No dimensions stand for all."""
    dims = [dims] if isinstance(dims, int) else dims or range(rank)
    return sorted(dim % rank for dim in dims) if rank else []
