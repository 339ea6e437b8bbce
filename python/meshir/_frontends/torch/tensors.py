"""PyTorch's tensors and dtypes as NumPy's, and back."""

import numpy as np
import torch

from meshir._core.types import DType, as_dtype


def numpy_dtype(dtype: torch.dtype) -> DType:
    return as_dtype(str(dtype).removeprefix("torch."))


def torch_dtype(dtype: DType) -> torch.dtype:
    return getattr(torch, dtype.name)


def _bits(itemsize: int) -> DType:
    """Neither library converts the other's bfloat16 or float8, so elements travel as these."""
    return np.dtype(f"i{itemsize}")


def to_numpy(tensor: torch.Tensor) -> np.ndarray:
    """Shares the memory of a tensor that is on the CPU."""
    dtype = numpy_dtype(tensor.dtype)
    return tensor.detach().view(torch_dtype(_bits(dtype.itemsize))).numpy(force=True).view(dtype)


def to_torch(array: np.ndarray) -> torch.Tensor:
    """A copy."""
    dtype = as_dtype(array.dtype)
    array = array.astype(dtype, order="C")
    return torch.from_numpy(array.view(_bits(dtype.itemsize))).view(torch_dtype(dtype))
