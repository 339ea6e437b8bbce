"""Floats of 8 bits move and convert bit for bit as in ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest

import meshir as mi
from collective_cases import DTYPES, per_device

FLOAT8 = {"f8E4M3FN": ml_dtypes.float8_e4m3fn, "f8E5M2": ml_dtypes.float8_e5m2}
TYPES = DTYPES | FLOAT8
BYTES = np.arange(256, dtype=np.uint8)

pytestmark = [
    pytest.mark.parametrize("element", FLOAT8),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]


def apply(body, x, source, target):
    """`body` makes `%r` from `%x`, with the types IN and OUT."""
    types = [f"tensor<{len(x)}x{element}>" for element in (source, target)]
    body = body.replace("IN", types[0]).replace("OUT", types[1])
    text = f"func.func @f(%x: {types[0]}) -> {types[1]} {{\n{body}\nreturn %r : {types[1]}\n}}"
    return mi.Program.parse(text).compile().per_device(x[None])[0]


def assert_converts(op, x, source, target):
    result = apply(f"%r = arith.{op} %x : IN to OUT", x, source, target)
    bits = f"u{result.itemsize}"
    np.testing.assert_array_equal(result.view(bits), x.astype(TYPES[target]).view(bits))


def test_a_move_keeps_every_bit(element):
    x = BYTES.view(FLOAT8[element])
    result = apply("%r = mesh.reverse %x dims = [0] : IN", x, element, element)
    np.testing.assert_array_equal(result.view(np.uint8), BYTES[::-1])


@pytest.mark.parametrize("wide", ["f16", "bf16", "f32", "f64"])
def test_floats_convert_both_ways(element, wide):
    x = BYTES.view(FLOAT8[element])
    assert_converts("extf", x, element, wide)
    halves = np.arange(2**16, dtype=np.uint16)
    if wide in ("f16", "bf16"):
        assert_converts("truncf", halves.view(TYPES[wide]), wide, element)
        return
    # These hold every tie.
    ties = halves.view(ml_dtypes.bfloat16).astype(TYPES[wide])
    values = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    assert_converts("truncf", values, wide, element)


@pytest.mark.parametrize("integer", ["i8", "i32", "i64"])
def test_integers_convert_both_ways(element, integer):
    assert_converts("sitofp", np.arange(-70000, 70000).astype(TYPES[integer]), integer, element)
    x = BYTES.view(FLOAT8[element])
    assert_converts("fptosi", x[abs(x.astype(float)) < 128], element, integer)


def test_a_maximum_starts_from_a_number(element):
    body = f"""
        %init = arith.constant dense<-9.0> : tensor<{element}>
        %max = linalg.reduce {{ arith.maximumf }} ins(%x : IN) outs(%init : tensor<{element}>)
            dimensions = [0]
        %r = linalg.broadcast ins(%max : tensor<{element}>) outs(%x : IN) dimensions = [0]"""
    assert (apply(body, np.array([-3, -2, -4], FLOAT8[element]), element, element) == -2).all()


@pytest.mark.parametrize(
    ("kind", "combine"), [("sum", np.add), ("product", np.multiply), ("maxnum", np.fmax)]
)
def test_collectives_reduce_all_pairs(element, kind, combine):
    xs = np.stack(np.meshgrid(BYTES, BYTES)).reshape(2, -1).view(FLOAT8[element])
    t = f"tensor<65536x{element}>"
    body = f"%r = mesh.all_reduce %x on @m mesh_axes = [0] reduction = <{kind}> : {t} -> {t}"
    result = per_device(2, f"(%x: {t}) -> {t}", f"{body}\nreturn %r : {t}")(xs)
    expected = combine(*xs.astype(np.float32) * 1).astype(xs.dtype)
    np.testing.assert_array_equal(result[1].astype(float), expected.astype(float))
