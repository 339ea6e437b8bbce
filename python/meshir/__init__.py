"""Partitions tensor programs over a device mesh, and runs them."""

import importlib
from typing import Any

_HOMES = {
    "_errors": "Error",
    "_mesh": "Mesh P PartitionSpec",
    "_types": "ShapedArray ManualAxisType",
    "_program": "Program",
    "_jit": "jit",
    "_check": "check",
    "_trace": "typeof constrain asarray fori_loop while_loop cond scan dynamic_slice "
    "dynamic_update_slice",
    "_jax": "from_jax",
    "_array": "ShardedArray device_put",
    "_executable": "Executable",
    "_report": "Report",
    "_visualize": "visualize",
    "_subprograms": "subprograms",
    "_manual": "shard_map psum pmax pmin all_gather psum_scatter all_to_all ppermute axis_index "
    "pcast",
    "_build": "build",
    "_unit_dims": "inserted_or_deleted_unit_dims ShapeEqualityDescriptor",
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names.split():
            globals()[name] = getattr(importlib.import_module(f"meshir.{module}"), name)
            return globals()[name]
    raise AttributeError(name)
