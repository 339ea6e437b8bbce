"""Groups that are listed by `axis_index_groups`, and so are not slices of the mesh."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from meshir._core.errors import Error
from meshir._core.mesh import as_tuple, is_integer
from meshir._frontends.manual.group import Group
from meshir._frontends.numpy import asarray
from meshir._ops.tracer import Operand


class Subgroup(Group):
    """One of the equal `parts` of a group. Its collectives are rounds of `permute`."""

    def __init__(self, whole: Group, parts: object) -> None:
        super().__init__(whole.mesh, whole.axes)
        self._whole = whole
        self._parts = [as_tuple(part) for part in as_tuple(parts)]
        members = [member for part in self._parts for member in part]
        if (
            not all(map(is_integer, members))
            or sorted(members) != list(range(whole.size))
            or len(set(map(len, self._parts))) != 1
        ):
            raise Error(
                "axis_index_groups must be lists of one length that hold each position of "
                f"{whole} once, not {parts!r:.80}"
            )
        self.size = len(self._parts[0])

    def __str__(self) -> str:
        return f"the {self.size} devices in each of axis_index_groups"

    def position(self) -> Any:
        places = np.argsort(np.ravel(self._parts)) % self.size
        return asarray(places, np.int32)[self._whole.position()]

    def pcast(self, x: Operand, state: str) -> Any:
        if state != "varying":
            raise Error(f"with axis_index_groups a result is varying, and cannot be {state}")
        return x

    def permute(self, x: Operand, pairs: Sequence[tuple[int, int]]) -> Any:
        return self._whole.permute(x, [(p[i], p[j]) for p in self._parts for i, j in pairs])

    def _exchange(self, blocks: Sequence[Any]) -> Any:
        """Sends block `i` to the member `i` places on; stacks what arrives by its sender."""
        members = np.arange(self.size)
        arrived = [blocks[0]] + [
            self.permute(blocks[step], [(i, (i + step) % self.size) for i in range(self.size)])
            for step in range(1, self.size)
        ]
        return np.take(np.stack(arrived), (self.position() - members) % self.size, axis=0)

    def _scatter(self, x: Operand, dim: int) -> Any:
        blocks, position = np.stack(np.split(x, self.size, dim)), self.position()
        return self._exchange([blocks[(position + step) % self.size] for step in range(self.size)])

    def all_reduce(self, x: Operand, kind: str) -> Any:
        inputs = self._exchange([x] * self.size)
        return getattr(inputs, kind)(axis=0).astype(inputs.dtype)

    def all_gather(self, x: Operand, dim: int) -> Any:
        return np.concatenate(list(self._exchange([x] * self.size)), dim)

    def reduce_scatter(self, x: Any, dim: int) -> Any:
        return self._scatter(x, dim).sum(axis=0).astype(x.dtype)

    def all_to_all(self, x: Operand, split_dim: int, concat_dim: int) -> Any:
        return np.concatenate(list(self._scatter(x, split_dim)), concat_dim)
