"""A rule for each op that can be exported, in a file for each family. Importing registers them."""

from meshir._export.rules import (
    arithmetic,
    collectives,
    control,
    elementary,
    structured,
    tensor_ops,
    tensors,
    windows,
)

__all__ = [
    "arithmetic",
    "collectives",
    "control",
    "elementary",
    "structured",
    "tensor_ops",
    "tensors",
    "windows",
]
