"""Exports a module at given shapes, as a functional graph of the ops that have rules."""

import contextlib
import operator
import traceback
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from meshir._core.errors import Error
from meshir._core.torch_tensors import torch_dtype
from meshir._frontends.torch import decompositions, gradients  # noqa: F401  They fill the table.
from meshir._frontends.torch.origins import error_at, innermost_line
from meshir._frontends.torch.rules import DECOMPOSITIONS

# PyTorch would decompose these into what splits badly: contractions into a `bmm` whose batch folds
# examples and heads together, and the others into lookups or masks over a whole tensor.
_KEPT = """
    linear matmul einsum scaled_dot_product_attention baddbmm dot mv roll select_scatter
    embedding_dense_backward
"""
# PyTorch can decompose these, but does not by default.
_DECOMPOSED = """
    _batch_norm_no_update _batch_norm_with_update_functional _native_batch_norm_legit
    _native_batch_norm_legit_functional _native_batch_norm_legit_no_training native_batch_norm
    native_group_norm native_layer_norm
    adaptive_max_pool2d adaptive_max_pool3d addmv bucketize dist elu gelu grid_sampler_2d hardtanh
    leaky_relu linalg_vector_norm narrow_copy permute_copy unbind_copy
    upsample_bicubic2d upsample_bilinear2d upsample_nearest2d upsample_trilinear3d view_copy
"""
# PyTorch warns of its own use of a deprecated class, and of a list that its recurrent layers keep.
_OWN_WARNINGS = r".*(isinstance\(treespec, LeafSpec\)|_flat_weights\[)"


def _packets(names: str) -> list[Any]:
    return [getattr(torch.ops.aten, name) for name in names.split()]


def _decompositions() -> Any:
    table = torch.export.default_decompositions()
    table.update(get_decompositions(_packets(_DECOMPOSED)))
    for packet in _packets(_KEPT):
        if packet.default in table:
            del table[packet.default]
    for name, function in DECOMPOSITIONS.items():
        # Another library's op exists only once that is imported.
        with contextlib.suppress(AttributeError):
            op = operator.attrgetter(name)(torch.ops)
            table[getattr(op, "default", op)] = function
    return table


def _reason(error: Exception) -> str:
    if isinstance(error, GuardOnDataDependentSymNode):
        return (
            "its control flow or a shape depends on the values in a tensor; use torch.where or "
            "torch.cond, and list flags and sizes in static_argnames"
        )
    first_line, _, _ = str(error).strip().partition("\n")
    return f"{type(error).__name__}: {first_line}"


def export(module: torch.nn.Module, arrays: Sequence[Any]) -> torch.export.ExportedProgram:
    with FakeTensorMode():
        examples = tuple(torch.empty(x.shape, dtype=torch_dtype(x.dtype)) for x in arrays)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", _OWN_WARNINGS)
            program = torch.export.export(module, examples, strict=False)
            return program.run_decompositions(_decompositions())
    except (Error, MemoryError):
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = innermost_line((frame.filename, frame.lineno or 0) for frame in frames)
        raise error_at(line, f"torch.export cannot trace the module: {_reason(error)}") from error
