"""ATen ops against eager PyTorch. A family is exported and compiled as one module, to save time."""

import functools
import inspect

import numpy as np
import pytest
import torch

import meshir as mi
from meshir import Mesh, P
from torch_cases import FAMILIES, INPUTS


class Cases(torch.nn.Module):
    def __init__(self, cases):
        super().__init__()
        self.cases = cases

    def forward(self, inputs):
        results = {}
        for name, case in self.cases.items():
            result = case(*[inputs[p] for p in inspect.signature(case).parameters])
            results[name] = list(result) if isinstance(result, list | tuple) else [result]
        return results


def spec_of(x):
    """The first dimension over 3 devices, which divide none of them, and the last over 2."""
    return P("x", *[None] * (x.ndim - 2), "y") if x.ndim > 1 else P(*["x"] * x.ndim)


def run(cases):
    fn, weights = mi.from_torch(Cases(cases))
    identity, _ = mi.from_torch(torch.nn.Identity())
    inputs = identity({}, INPUTS)
    specs = {name: spec_of(x) for name, x in inputs.items()}
    split = mi.jit(fn, mesh=Mesh((3, 2), ("x", "y")), in_specs=(P(), specs))
    return split(weights, inputs), fn(weights, inputs)


@functools.cache
def run_family(family):
    return run(FAMILIES[family])


def assert_same(actual, expected):
    for position, (a, e) in enumerate(zip(actual, expected, strict=True)):
        assert (position, a.shape, a.dtype) == (position, e.shape, e.dtype)
        tolerance = 0 if e.dtype.kind in "biu" else 2e-2 if e.itemsize == 2 else 2e-5
        a, e = np.asarray(a).astype(np.float64), e.astype(np.float64)
        np.testing.assert_allclose(a, e, tolerance, tolerance, err_msg=f"result {position}")


@pytest.mark.parametrize(
    ("family", "name"), [(family, name) for family, cases in FAMILIES.items() for name in cases]
)
def test_ops_match_pytorch(family, name):
    actual, expected = run_family(family)
    assert_same(actual[name], expected[name])
