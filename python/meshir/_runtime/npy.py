"""Reads and writes .npy files a chunk at a time, so that no process needs a whole array."""

import math
import os
import stat
import tokenize
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import BinaryIO, Literal

import numpy as np

from meshir._core.errors import Error
from meshir._core.types import DType, bfloat16, format_type
from meshir._runtime.blocks import allocate
from meshir._runtime.placement import Region, chunks, extent, overlap, within

CHUNK_BYTES = 8 << 20


@dataclass(frozen=True)
class LazyArray:
    """An array that is never held whole. `load` gives any one of its `chunks`."""

    shape: tuple[int, ...]
    dtype: DType
    load: Callable[[Region], np.ndarray]
    is_fortran_order: bool = False

    def __getitem__(self, index: tuple) -> np.ndarray:
        """Reads a region, which may be followed by `...`."""
        region = index[: len(self.shape)]
        block = allocate(extent(region), self.dtype)
        order = -1 if self.is_fortran_order else 1
        for stored in chunks(self.shape[::order], CHUNK_BYTES // self.dtype.itemsize):
            chunk = stored[::order]
            if (part := overlap(chunk, region)) is not None:
                block[within(part, region)] = self.load(chunk)[within(part, chunk)]
        return block


def open_npy(path: str) -> LazyArray:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise Error(f"cannot read {path} by block: it is not a regular file")
        with open(path, "rb") as file:
            shape, is_fortran_order, stored = _read_header(file)
            start, end = file.tell(), file.seek(0, os.SEEK_END)
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from None
    except (
        ValueError,
        TypeError,
        IndexError,
        MemoryError,
        SyntaxError,
        tokenize.TokenError,
    ) as error:
        raise Error(f"{path} is not a .npy file: {error}") from None

    # The format has no name for bfloat16, and np.save calls it two raw bytes.
    stored = bfloat16() if stored == np.dtype("V2") else stored
    needed = math.prod(shape) * stored.itemsize
    if end - start < needed and not stored.hasobject:
        raise Error(
            f"{path} is cut short: {format_type(shape, stored)} takes {needed:,} bytes, "
            f"but it has {end - start:,}"
        )
    order: Literal["C", "F"] = "F" if is_fortran_order else "C"

    def load(chunk: Region) -> np.ndarray:
        first = np.ravel_multi_index([cut.start for cut in chunk], shape, order=order)
        offset = start + int(first) * stored.itemsize
        try:
            return np.memmap(path, stored, "r", offset, extent(chunk), order)
        except (OSError, ValueError) as error:
            raise Error(f"cannot read {path}: {error}") from None

    return LazyArray(shape, stored.newbyteorder("="), load, is_fortran_order)


def _read_header(file: BinaryIO) -> tuple[tuple[int, ...], bool, DType]:
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


def write_npy(
    file: BinaryIO, shape: tuple[int, ...], dtype: DType, runs: Iterable[np.ndarray]
) -> None:
    """Writes an array that comes as consecutive row-major runs."""
    header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    for run in runs:
        file.write(run.reshape(-1).view(np.uint8).data)
