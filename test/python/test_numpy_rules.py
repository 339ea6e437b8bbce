"""A traced call has the type that NumPy gives it, and is refused where NumPy refuses it."""

import functools
import itertools
import re
import warnings

import ml_dtypes
import numpy as np
import pytest

import meshir as mi
from meshir._ops import tracer

MESH = mi.Mesh(2)
DTYPES = [np.dtype(code) for code in (*"?bhilBHILefd", ml_dtypes.bfloat16)]
ARRAYS = [np.ones((2, 2), dtype) for dtype in DTYPES]
SCALARS = [dtype.type(1) for dtype in DTYPES]
PYTHON_SCALARS = [True, 3, 2.5]
UFUNCS = [f for f in tracer._IMPLEMENTATIONS if isinstance(f, np.ufunc)]


@functools.cache
def function_of(source):
    return eval(f"lambda a, b=None: {source}", {"np": np})


def outcome(source, args, refusal):
    try:
        results = function_of(source)(*args)
    except refusal as error:
        return "our fault" if "a fault in meshir" in str(error) else "refused"
    results = results if isinstance(results, list | tuple) else [results]
    arrays = [x if hasattr(x, "shape") else np.asarray(x) for x in results]
    if any(x.dtype not in DTYPES for x in arrays):
        return "refused"
    return [(x.dtype.name, x.shape) for x in arrays]


def disagreements(sources, values, arity, may_refuse=False):
    """Tries each source on each choice of `values`, traced and on NumPy."""
    found = []

    def compare(*traced):
        choices = itertools.product(range(len(values)), repeat=arity)
        for choice, source in itertools.product(choices, sources):
            args = [values[i] for i in choice]
            with warnings.catch_warnings(action="ignore"):
                expected = outcome(source, args, Exception)
            actual = outcome(source, [traced[i] for i in choice], mi.Error)
            if actual != expected and not (may_refuse and actual == "refused"):
                found.append(f"{source} on {[*map(mi.typeof, args)]}: {actual}, not {expected}")

    mi.jit(compare, mesh=MESH).trace(*values)
    return found


def lines(text):
    return [
        source.strip() for line in text.splitlines() for source in line.split(";") if source.strip()
    ]


UNARY = lines("""
    np.sum(a); np.prod(a, 0); np.mean(a); np.var(a); np.std(a); np.max(a, -1); np.min(a)
    np.any(a); np.all(a, 0); np.argmax(a, 0); np.argmin(a); np.cumsum(a); np.cumprod(a, -1)
    np.mean(a, 0); np.var(a, 0); np.sum(a, ()); np.max(a, initial=1); np.sum(a, initial=1)
    np.sum(a, dtype="f2"); np.mean(a, dtype="f4"); np.cumsum(a, dtype="i1")
    np.linalg.norm(a); np.linalg.norm(a, 1); np.linalg.norm(a, 3, 0); np.linalg.norm(a, 0, 0)
    np.clip(a, 0, 3); np.clip(a, 0.5, None); np.clip(a, None, None); np.clip(a, -300, 300)
    np.clip(a, False, True); np.where(a, a, 1); np.where(a, 2.5, a); np.where(a, a, -10**20)
    np.where(a, a, 2**63); np.where(a, 300, a); np.where(a, 1, 2.5)
    np.repeat(a, 2); np.repeat(a, 2, 0); np.repeat(a, [2], -1); np.take(a, 0, 0); np.take(a, [0])
    np.reshape(a, -1); np.ravel(a); np.squeeze(a); np.squeeze(a, 0); np.expand_dims(a, 0)
    np.transpose(a); np.flip(a); np.roll(a, 1); np.roll(a, 1, 0); np.tril(a); np.copy(a)
    np.pad(a, 1); np.pad(a, 1, "edge"); np.broadcast_to(a, (2, 2)); np.split(a, 2)
    np.zeros_like(a); np.ones_like(a); np.full_like(a, 2.5); np.full_like(a, 10**20)
    np.transpose(a) + np.int8(1); np.squeeze(a) * np.float16(1); np.flip(a) + np.int8(1)
    np.stack([a, 1]); np.hstack([a, 2.5]); np.concatenate([a, 1], None); np.dot(a, 2)
    np.power(a, 2); np.power(a, 0.5); np.power(a, -1); np.add(a, 10**20); np.less(+a, 10**20)
    np.add(a, -1); np.multiply(a, 2.5); np.maximum(a, 300); np.divide(a, 300); np.equal(a, -1)
    np.sort(a); np.argsort(a); np.diff(a); np.tile(a, 2); np.round(a); np.round(a, 1)
    np.trace(a); np.diagonal(a); np.vdot(a, a); np.isclose(a, 1); np.gradient(a)
    np.searchsorted(np.ravel(a), 1); np.bincount(np.ravel(a), minlength=4)
""")
OPERATORS = lines("a ** 2; a ** 3; a ** 0.5; a ** -1; a ** 2.0; a ** 1; 2 ** a; -a; +a; ~a; abs(a)")
BINARY = lines("""
    np.where(True, a, b); np.clip(a, b, b); np.clip(a, 0, b); np.dot(a, b); np.outer(a, b)
    np.tensordot(a, b, 0); np.concatenate([a, b], None); np.stack([a, b]); np.vstack([a, b])
""")


def test_types_of_one_operand():
    sources = UNARY + [f"np.{f.__name__}(a)" for f in UFUNCS if f.nin == 1]
    assert disagreements(sources, ARRAYS + SCALARS + PYTHON_SCALARS, 1) == []


def test_types_of_operators():
    assert disagreements(OPERATORS, ARRAYS + SCALARS, 1) == []


def test_types_of_two_operands():
    sources = BINARY + [f"np.{f.__name__}(a, b)" for f in UFUNCS if f.nin == 2]
    assert disagreements(sources, ARRAYS + PYTHON_SCALARS, 2) == []


def test_types_of_einsum():
    sources = lines("""
        np.einsum("ij,jk", a, b); np.einsum("ij,jk", a, b, dtype="f4")
        np.einsum("ij,jk", a, b, casting="no")
        np.einsum("ij,ij", a, b, dtype="i2", casting="unsafe")
    """)
    # NumPy's einsum knows no bfloat16.
    assert disagreements(sources, ARRAYS[:-1], 2) == []


# Each `_` is replaced by each of `ODD_VALUES`.
PARAMETERS = lines("""
    a.sum(_); a.sum(dtype=_); a.sum(keepdims=_); a.sum(initial=_); a.sum(where=_); a.sum(out=_)
    a.max(_); a.max(initial=_); a.any(_); a.any(where=_); a.argmax(_); a.argmax(keepdims=_)
    a.mean(_); a.mean(dtype=_); a.var(_); a.var(ddof=_); np.var(a, ddof=1, correction=_)
    np.std(a, correction=_); a.cumsum(_); a.cumsum(0, _); np.linalg.norm(a, _)
    np.linalg.norm(a, _, 0); np.linalg.norm(a, axis=_); np.linalg.norm(a, keepdims=_)
    a.reshape(_); a.reshape(-1, order=_); a.reshape(-1, copy=_); a.ravel(_); a.squeeze(_)
    a.transpose(_); a.swapaxes(0, _); np.moveaxis(a, _, 0); np.expand_dims(a, _); np.size(a, _)
    np.broadcast_to(a, _); a.repeat(_); a.repeat(_, 0); a.repeat(2, _); np.flip(a, _)
    np.roll(a, _); np.roll(a, 1, _); np.tril(a, _); np.zeros_like(a, _); np.ones_like(a, _)
    np.full_like(a, _); a.astype(_); a.astype("f4", copy=_); a.copy(_); np.result_type(a, _).type()
    np.concatenate([a, a], _); np.concatenate([a, a], dtype=_); np.concatenate([a, _])
    np.concatenate([a, a], casting=_); np.stack([a, a], _); np.stack([a, a], dtype=_)
    np.hstack([a, a], dtype=_); np.vstack([a, a], dtype=_); np.split(a, _); np.split(a, 2, _)
    np.array_split(a, _, 1); np.pad(a, _); np.pad(a, 1, _); np.pad(a, 1, constant_values=_)
    np.pad(a, 1, "edge", constant_values=_); np.pad(a, 1, "reflect", reflect_type=_)
    np.clip(a, _); np.clip(a, _, 1); np.clip(a, 0, 1, min=_); np.clip(a, max=_); a.clip(_)
    np.clip(a, 0, max=_); a[_]; a[_:]; a[::_]; a.take(_); a.take(0, _); a.take(9, mode=_)
    np.take_along_axis(a, np.array(_), None); np.take_along_axis(a, np.int8([[0]]), _)
    np.add(a, _); np.add(a, a, dtype=_); np.add(a, a, where=_); np.exp(a, dtype=_); a ** _; a < _
    np.power(a, 2, dtype=_); np.where(_, a, 1); np.where(a, a, _); a @ _; a.dot(_); np.outer(a, _)
    np.matmul(a, a.T, dtype=_); np.tensordot(a, a, _); np.einsum(_, a); np.einsum(a, _)
    np.einsum("ij,ij", a, a, dtype=_); np.einsum("ij,ij", a, a, casting=_)
    np.einsum("ij,ij", a, a, optimize=_); np.sort(a, _); np.sort(a, kind=_); np.argsort(a, _)
    np.diff(a, _); np.diff(a, 1, _); np.tile(a, _); np.round(a, _); np.trace(a, _)
    np.diagonal(a, 0, _); np.gradient(a, axis=_); np.gradient(a, edge_order=_)
    np.searchsorted(a[0], 1, _); np.isclose(a, a, _); a.astype("i2", _); a.astype("i2", casting=_)
    np.add(a, a, dtype="i2", casting=_); np.zeros_like(a, order=_); np.ones_like(a, device=_)
""")
ODD_VALUES = lines("""
    None; True; 0; 1; -1; 2; 300; 1.0; 2.5; np.nan; "no"; "F"; (); (0, 0); (1, 0); [0, 1]; [0.5]
    int; "f2"; {}; np.array(1)
""")


def test_what_numpy_refuses_is_refused():
    sources = [
        re.sub(r"\b_\b", value, source)
        for source, value in itertools.product(PARAMETERS, ODD_VALUES)
    ]
    # `None` is our default, and NumPy's is private.
    sources = [source for source in sources if "correction=None" not in source]
    arrays = [np.ones((2, 3), dtype) for dtype in (np.float32, np.int8)]
    assert disagreements(sources, arrays, 1, may_refuse=True) == []


@pytest.mark.parametrize(
    "source",
    lines("""
        a ** 2; (a > 1) ** 2; np.clip(a.astype("bfloat16"), 0, 3); a.clip(1); a.clip(max=2)
        np.repeat(a[0, 0], 3, 0); np.where(a > 1, a, -10**20); np.cumsum(-0.0 * a, 1)
        np.concatenate([a, a / 2], dtype=int, casting="unsafe"); np.var(a, correction=2)
        np.einsum("ij,ij->i", a, a / 2, dtype=int, casting="unsafe"); np.array_split(a, 2, 1)[1]
        np.split(a, [2, 1, -1], 1)[2]; np.pad(a, 1, "reflect", reflect_type="even")
        (a / 2).astype(int, casting="unsafe"); a.astype("f8", "F", "safe", True, False); a.copy("F")
        np.add(a, a / 2, dtype="i2", casting="unsafe"); np.ones_like(a, None, "C", False, (3, 1))
    """),
)
def test_accepted_arguments_are_honoured(source):
    a = np.float32([[0, 1, 2], [3, 4, 5]])
    result = np.asarray(mi.jit(function_of(source), mesh=MESH, in_specs=mi.P(0))(a))
    expected = np.asarray(function_of(source)(a))
    np.testing.assert_array_equal(result, expected, strict=True)
    assert result.tobytes() == expected.tobytes()


def test_our_own_mistake_is_not_blamed_on_the_caller(monkeypatch):
    monkeypatch.setitem(tracer._IMPLEMENTATIONS, np.exp, lambda x: len(None))
    with pytest.raises(mi.Error, match="a fault in meshir, while it traced numpy.exp") as caught:
        mi.jit(np.exp, mesh=MESH).trace(1.0)
    assert isinstance(caught.value.__cause__, TypeError)
