"""Contractions of any form, element type and size match np.einsum."""

import platform

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

import meshir as mi

ONE = mi.Mesh(1)
DTYPES = [np.float32, np.float64, np.float16, ml_dtypes.bfloat16, np.int8, np.uint8, np.int32, bool]
PROCESSORS = ["", "haswell", "x86-64"] if platform.machine() == "x86_64" else [""]


def small_integers(rng, shape, dtype):
    """Their products add up exactly in any order."""
    return np.random.default_rng(rng).integers(-3, 4, shape).astype(dtype)


def assert_matches(formula, *operands):
    actual = np.asarray(mi.jit(lambda *xs: np.einsum(formula, *xs), mesh=ONE)(*operands))
    dtype = operands[0].dtype
    wide = [x.astype(np.float64 if dtype.kind in "fV" else np.int64) for x in operands]
    expected = np.asarray(np.einsum(formula, *wide, optimize=True)).astype(dtype)
    np.testing.assert_array_equal(actual, expected, strict=True)


@settings(max_examples=150)
@given(st.randoms(use_true_random=True))
def test_random_contractions(rng):
    batch, rows, columns, depth = (
        rng.sample(letters, rng.choice([0, 1, 1, 2])) for letters in ("ab", "ij", "mn", "kl")
    )
    sizes = {letter: rng.choice([1, 2, 3, 5, 8]) for letter in "abijmnkl"}
    sizes |= {rng.choice("ijmnkl"): rng.choice([0, 17, 67]), rng.choice("imk"): 33}
    terms = [batch + rows + depth, batch + columns + depth, batch + rows + columns]
    lhs, rhs, out = ("".join(rng.sample(term, len(term))) for term in terms)
    dtype = rng.choice(DTYPES)
    note(f"{lhs},{rhs}->{out} {sizes} {dtype}")
    operands = [small_integers(len(t), [sizes[letter] for letter in t], dtype) for t in (lhs, rhs)]
    assert_matches(f"{lhs},{rhs}->{out}", *operands)


@pytest.mark.parametrize("processor", PROCESSORS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, np.int8])
@pytest.mark.parametrize("formula", ["mk,kn->mn", "mk,nk->mn", "km,kn->mn"])
def test_ragged_edges_of_every_block(formula, dtype, processor, monkeypatch):
    monkeypatch.setenv("MESHIR_CPU", processor)
    sizes = {"m": 101, "k": 1031, "n": 1099}
    shapes = [[sizes[letter] for letter in term] for term in formula[:5].split(",")]
    assert_matches(formula, *[small_integers(i, shape, dtype) for i, shape in enumerate(shapes)])


def test_many_operands_are_ordered_to_save_work():
    a, b, v = (small_integers(0, shape, np.float32) for shape in [(64, 64), (64, 64), (64,)])
    chain = mi.jit(lambda *xs: np.einsum("ij,jk,k->i", *xs), mesh=ONE)
    assert chain.trace(a, b, v).report().flops_per_device == 2 * 2 * 64 * 64
    assert_matches("ij,jk,k->i", a, b, v)


@pytest.mark.parametrize("shape", [(2, 3, 5, 4), (1, 7, 1, 70), (0, 2, 3, 1), (2, 2, 0, 3)])
def test_dynamic_sizes(shape):
    run = mi.Program.parse("""
      func.func @main(%a: tensor<?x?x?xf32>, %b: tensor<?x?xf32>, %c: tensor<?x?x?xf32>)
          -> tensor<?x?x?xf32> {
        %r = mesh.matmul %a, %b, %c contracting = [1] x [0] permutation = [2, 0, 1]
            : (tensor<?x?x?xf32>, tensor<?x?xf32>, tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
        return %r : tensor<?x?x?xf32>
      }""").compile()
    i, j, k, n = shape
    a, b, c = (small_integers(0, s, np.float32) for s in [(i, k, j), (k, n), (n, i, j)])
    np.testing.assert_array_equal(run(a, b, c), c + np.einsum("ikj,kn->nij", a, b))
