"""NumPy as scientists write it, each line at the bytes that an expert's plan moves."""

import numpy as np
import pytest

import meshir as mi
from meshir import Mesh, P
from meshir._runtime.blocks import _poisoned_padding

ROW = 48 * 4
SIDES = "p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2]"

# Each changes `u` or makes `r`, from float32 [64,48] split by rows over 4 devices.
BYTES = {
    "u[8:-8, 8:-8] += 0.5": 0,
    "u[20:23, 3:9] = abs(u[20:23, 3:9]) * v[20:23, 3:9]": 0,
    "u[10:22] = v[10:22]": 0,
    "u[0] = 0; u[-1] = 1; u[:, 0] = 2": 0,
    "u[::2] += 1": 0,
    "u[1::3, ::5] = 7": 0,
    "u[::4, 1::2] = v[::4, ::2]": 0,
    "u[np.arange(1, 64, 2)] = v[::2]": 0,
    "u[1:-1:2] = u[:-2:2] + u[2::2]": ROW,
    "u[np.arange(64), i[:, 0]] -= 1": 0,
    "np.put_along_axis(u, i, 9, 1)": 0,
    "r = u[np.arange(64)[:, None], i]": 0,
    "r = np.concatenate([u[:1], u[:-1]])": ROW,
    "r = np.diff(u, axis=0, prepend=np.float32(3))": ROW,
    "r = np.gradient(u, axis=0)": 2 * ROW,
    "r = u * (u.T.ravel() ** 2).max()": 6,
    "f = np.stack([u, v]).reshape(-1, 48); f = np.sort(np.cumsum(f, 1)[:, 1:]); "
    "r = np.hstack([f, f]).reshape(2, -1, 94).max(0)": 0,
    f"p = np.pad(u, 1, 'edge'); r = {SIDES}": 2 * ROW,
    f"p = np.pad(u, 1, 'wrap'); r = {SIDES}": 2 * ROW,
    "r = sum(np.roll(u, k, 0) for k in (1, 2, -2, -1))": 4 * ROW,
    "r = np.cumsum(u[::-1], 0)[::-1]": 3 * ROW,
    "r = mi.constrain(np.sort(u, 0)[-2:], mi.P())": 3 * 2 * ROW,
}
# Only their values are held.
OTHERS = [
    "u[3::30, 1::7] = v[1::30, 1::7][: len(u[3::30])]",
    "u[2::5] = v[: len(u[2::5])]; u[4:6:7] = v[0]",
    "r = np.argsort(np.where(u > 2, np.nan, u), 0, stable=True)[:3]",
    "r = np.argsort(np.where(u < 3, -np.inf, u), 0, stable=True)[::-1][1:6:2]",
    "r = np.argsort(u > -4, 0, stable=True)[-4:]",
    "s = np.sort(u.astype(np.int8), 0); r = s[0] - s[::-1][-3:]",
    "r = np.gradient(u, axis=0, edge_order=2)",
    "p = np.pad(u, 2, 'reflect'); r = p[:-4, 4:] * p[3:-1, :-4] + p[0, 2:-2]",
    "r = np.cumsum(u.astype(np.int8)[::-1, ::-1], 1)[::-1, ::-1]",
]


def function_of(line):
    def function(u, v, i):
        names = {"np": np, "mi": mi, "u": u.copy(), "v": v, "i": i}
        exec(line, names)
        return names.get("r", names["u"])

    return function


def arguments(rows):
    random = np.random.default_rng(rows)
    u, v = random.integers(-4, 5, (2, rows, 48)).astype(np.float32)
    return u, v, random.integers(-48, 48, (rows, 2), np.int32)


@pytest.mark.parametrize("line", BYTES)
def test_bytes(line):
    out_specs = P() if "constrain" in line else P(0)
    f = mi.jit(function_of(line), mesh=Mesh(4), in_specs=P(0), out_specs=out_specs)
    assert f.trace(*arguments(64)).report().bytes_per_device <= BYTES[line]


@pytest.mark.parametrize(("shape", "rows"), [((4, 1), 64), ((3, 1), 64), ((2, 2), 61)])
def test_values(shape, rows):
    lines = [line for line in [*BYTES, *OTHERS] if rows == 64 or "arange" not in line]
    functions, args = list(map(function_of, lines)), arguments(rows)
    f = mi.jit(lambda *a: [g(*a) for g in functions], mesh=Mesh(shape), in_specs=P(0, 1))
    with _poisoned_padding("max"):
        results = f(*args)
    for line, function, result in zip(lines, functions, results, strict=True):
        np.testing.assert_array_equal(result, function(*args), line, strict=True)


def test_a_wide_stencil_moves_its_halos_once():
    def smooth(u):
        u[20:-20] = sum(u[k : k + 472] for k in range(41))
        return u

    f, u = mi.jit(smooth, mesh=Mesh(4), in_specs=P(0), out_specs=P(0)), arguments(512)[0]
    assert f.trace(u).report().bytes_per_device == 2 * 20 * ROW
    assert mi.check(f, u) == 0


MOST = 2**31 - 1


@pytest.mark.parametrize(
    ("function", "elements"),
    [(lambda x: np.roll(x, 1), 1), (lambda x: np.roll(x, -6), 4), (np.diff, 1), (np.gradient, 2)],
)
def test_a_shift_on_a_long_axis_lists_no_devices(function, elements):
    def jitted(devices):
        return mi.jit(function, mesh=Mesh(devices), in_specs=P(0), out_specs=P(0))

    report = jitted(MOST).trace(mi.ShapedArray((4 * MOST,), np.float32)).report()
    assert report.bytes_per_device == 4 * elements
    assert mi.check(jitted(257), np.arange(4.0 * 257) ** 2) == 0


@pytest.mark.parametrize(
    "function", [np.flip, np.cumsum, np.argmax, lambda x: np.roll(x[:-1], 1)], ids=range(4)
)
def test_what_would_gather_from_too_many_devices_is_refused(function):
    f = mi.jit(function, mesh=Mesh(MOST), in_specs=P(0))
    with pytest.raises(mi.Error, match=r"test_expert_plans_numpy.py:\d+.*limit of 65536"):
        f.trace(mi.ShapedArray((4 * MOST,), np.float32)).report()
