"""Reads the constants that `--mesh-lift-constants` has made arguments."""

import math
from collections.abc import Iterator

import numpy as np

from meshir._core.errors import ProgramError
from meshir._ir.context import format_location
from meshir._ir.entry import attribute
from meshir._ir.types import dtype_of, shape_of
from meshir.mlir import ir
from meshir.mlir._mlir_libs import _meshir


def read_constants(function: ir.Operation) -> Iterator[tuple[int, np.ndarray]]:
    """The number and the whole, read-only value of each such argument."""
    for index, attributes in enumerate(attribute(function, "arg_attrs") or []):
        if "mesh.constant" not in attributes:
            continue
        elements = attributes["mesh.constant"]
        shape = shape_of(elements.type)
        dtype = dtype_of(elements.type, "mesh.unsigned" in attributes)
        data = _meshir.get_element_bytes(elements)
        if isinstance(elements, ir.DenseElementsAttr) and elements.is_splat:
            yield index, np.broadcast_to(np.frombuffer(data, dtype)[0], shape)
        elif len(data) == math.prod(shape) * dtype.itemsize:
            yield index, np.frombuffer(data, dtype).reshape(shape)
        else:
            raise ProgramError(
                f"{format_location(function.location)}: the data of argument {index} "
                f"is missing or does not fit {elements.type}"
            )
