"""Describes buffers to MPI without a count that overflows an int.

Only MPI 4 has large counts, and Open MPI 4 and 5 lack them.
"""

import contextlib
from collections.abc import Iterator

import numpy as np
from mpi4py import MPI

MAX_COUNT = 2**30

Message = tuple[np.ndarray, int, MPI.Datatype]


@contextlib.contextmanager
def pieces_of(buffer: np.ndarray) -> Iterator[Message]:
    """A message in which item i is `buffer[:, i, :]`, of an array of bytes."""
    rows, count, row_bytes = buffer.shape
    if count == 1:
        rows, row_bytes = 1, rows * row_bytes
    made: list[MPI.Datatype] = []
    piece = _repeat(_repeat(MPI.BYTE, row_bytes, 1, made), rows, count * row_bytes, made)
    made.append(piece.Create_resized(0, row_bytes).Commit())
    try:
        yield buffer, 1, made[-1]
    finally:
        for datatype in made:
            datatype.Free()


def bytes_of(array: np.ndarray) -> contextlib.AbstractContextManager[Message]:
    """A message of all of a contiguous array, of any dtype."""
    return pieces_of(array.reshape(1, 1, -1).view(np.uint8))


def _repeat(item: MPI.Datatype, count: int, stride: int, made: list[MPI.Datatype]) -> MPI.Datatype:
    """`count` items, `stride` bytes apart. Adds the types that it creates to `made`."""
    if count > MAX_COUNT:
        runs, rest = divmod(count, MAX_COUNT)
        head = _repeat(_repeat(item, MAX_COUNT, stride, made), runs, MAX_COUNT * stride, made)
        tail = _repeat(item, rest, stride, made)
        made.append(MPI.Datatype.Create_struct([1, 1], [0, (count - rest) * stride], [head, tail]))
    elif item == MPI.BYTE and stride == 1:
        made.append(item.Create_contiguous(count))
    else:
        made.append(item.Create_hvector(count, 1, stride))
    return made[-1]
