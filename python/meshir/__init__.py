"""Partitions tensor programs over a device mesh, and runs them."""

import importlib
from typing import TYPE_CHECKING, Any

from meshir._array import ShardedArray, device_put
from meshir._check import check
from meshir._errors import CheckError, DeadlockError, Error, OutOfMemoryError, ProgramError
from meshir._executable import Executable
from meshir._jax import from_jax
from meshir._jit import jit
from meshir._manual.collectives import (
    all_gather,
    all_to_all,
    axis_index,
    pcast,
    pmax,
    pmin,
    ppermute,
    psum,
    psum_scatter,
)
from meshir._manual.shard_map import shard_map
from meshir._mesh import Mesh, P, PartitionSpec
from meshir._program import Program
from meshir._subprograms import subprograms
from meshir._trace import (
    asarray,
    cond,
    constrain,
    dynamic_slice,
    dynamic_update_slice,
    fori_loop,
    scan,
    typeof,
    while_loop,
)
from meshir._types import ManualAxisType, ShapedArray
from meshir._unit_dims import ShapeEqualityDescriptor, inserted_or_deleted_unit_dims

if TYPE_CHECKING:
    from meshir._build import build
    from meshir._report import Report
    from meshir._visualize import visualize

# These would make the import half as long again, so they are loaded on first use.
_LAZY = {"build": "meshir._build", "Report": "meshir._report", "visualize": "meshir._visualize"}

__all__ = [
    "CheckError",
    "DeadlockError",
    "Error",
    "Executable",
    "ManualAxisType",
    "Mesh",
    "OutOfMemoryError",
    "P",
    "PartitionSpec",
    "Program",
    "ProgramError",
    "Report",
    "ShapeEqualityDescriptor",
    "ShapedArray",
    "ShardedArray",
    "all_gather",
    "all_to_all",
    "asarray",
    "axis_index",
    "build",
    "check",
    "cond",
    "constrain",
    "device_put",
    "dynamic_slice",
    "dynamic_update_slice",
    "fori_loop",
    "from_jax",
    "inserted_or_deleted_unit_dims",
    "jit",
    "pcast",
    "pmax",
    "pmin",
    "ppermute",
    "psum",
    "psum_scatter",
    "scan",
    "shard_map",
    "subprograms",
    "typeof",
    "visualize",
    "while_loop",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'meshir' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__
