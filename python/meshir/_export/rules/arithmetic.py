"""The arith dialect. Its integers have no sign, so each op says how it reads them."""

import functools
import operator
from collections.abc import Callable, Sequence

import numpy as np

from meshir._core.errors import Error
from meshir._core.types import BOOL, DType, is_float, widened
from meshir._export import reader
from meshir._export.hlo.indexing import clamp, is_inside
from meshir._export.hlo.reductions import combine
from meshir._export.hlo.values import (
    Value,
    apply,
    bitcast,
    compare,
    constant,
    convert,
    full,
    select,
    sign_extend,
    signed,
    spread,
    unsigned,
)
from meshir._export.translator import RULES, Translator, rule
from meshir.mlir import ir

Function = Callable[..., Value | Sequence[Value]]
_INT8 = np.dtype(np.int8)


def _as_signed(x: Value) -> Value:
    return sign_extend(x, _INT8) if x.dtype == BOOL else x


def _as_unsigned(x: Value) -> Value:
    return unsigned(convert(x, _INT8) if x.dtype == BOOL else x)


def _as_float(x: Value) -> Value:
    """Few targets compute in eight bits."""
    return convert(x, widened(x.dtype)) if x.dtype.itemsize == 1 and is_float(x.dtype) else x


def _narrow(x: Value, dtype: DType) -> Value:
    if is_float(dtype) or x.dtype == BOOL:
        return convert(x, dtype)
    return (x & 1) != 0 if dtype == BOOL else convert(signed(x), dtype)


def register(dialect: str, view: Callable[[Value], Value], functions: dict[str, Function]) -> None:
    """Each function gets its operands as `view` reads them. Results return to the op's types."""

    def translate(function: Function, _: Translator, op: ir.Operation, *xs: Value) -> list[Value]:
        results = function(*map(view, xs))
        results = [results] if isinstance(results, Value) else results
        return [_narrow(x, reader.result_dtype(op, i)) for i, x in enumerate(results)]

    for name, function in functions.items():
        RULES[f"{dialect}.{name}"] = functools.partial(translate, function)


def ops(**names: str) -> dict[str, Function]:
    return {ours: functools.partial(apply, theirs) for ours, theirs in names.items()}


def _quotient(a: Value, b: Value) -> Value:
    """Division by zero gives 0, as on the other backends."""
    return select(b == 0, 0, a / b)


def _remainder(a: Value, b: Value) -> Value:
    return select(b == 0, 0, a % b)


def floor_divide(a: Value, b: Value) -> Value:
    is_inexact = _remainder(a, b) != 0
    return _quotient(a, b) - convert(is_inexact & ((a < 0) != (b < 0)), a.dtype)


def ceil_divide(a: Value, b: Value) -> Value:
    is_inexact = _remainder(a, b) != 0
    return _quotient(a, b) + convert(is_inexact & ((a < 0) == (b < 0)), a.dtype)


def _high_product(a: Value, b: Value) -> Value:
    """The upper half of the product of two unsigned integers, by long multiplication."""
    half = 4 * a.dtype.itemsize
    mask = (1 << half) - 1
    middle = (a >> half) * (b & mask) + ((a & mask) * (b & mask) >> half)
    other = (a & mask) * (b >> half) + (middle & mask)
    return (a >> half) * (b >> half) + (middle >> half) + (other >> half)


def _signed_product(a: Value, b: Value) -> list[Value]:
    high = signed(_high_product(unsigned(a), unsigned(b)))
    return [a * b, high - select(a < 0, b, 0) - select(b < 0, a, 0)]


_ON_FLOATS = ops(addf="add", subf="subtract", mulf="multiply", divf="divide", remf="remainder")
_ON_FLOATS |= ops(negf="negate", maximumf="maximum", minimumf="minimum")
_ON_FLOATS |= {f"{kind}f": functools.partial(combine, kind) for kind in ("maxnum", "minnum")}
register("arith", _as_float, _ON_FLOATS)
register("arith", lambda x: x, ops(andi="and", ori="or", xori="xor"))

_ON_SIGNED = ops(addi="add", subi="subtract", muli="multiply", maxsi="maximum", minsi="minimum")
_ON_SIGNED |= ops(shli="shift_left", shrsi="shift_right_arithmetic")
_ON_SIGNED |= {"divsi": _quotient, "remsi": _remainder, "mulsi_extended": _signed_product}
_ON_SIGNED |= {"floordivsi": floor_divide, "ceildivsi": ceil_divide}
register("arith", _as_signed, _ON_SIGNED)

_ON_UNSIGNED = ops(maxui="maximum", minui="minimum", shrui="shift_right_logical")
_ON_UNSIGNED |= {"divui": _quotient, "remui": _remainder, "ceildivui": ceil_divide}
_ON_UNSIGNED["mului_extended"] = lambda a, b: [a * b, _high_product(a, b)]
register("arith", _as_unsigned, _ON_UNSIGNED)


@rule("arith.addui_extended")
def _add_with_carry(_: Translator, op: ir.Operation, a: Value, b: Value) -> list[Value]:
    if a.dtype == BOOL:
        return [a ^ b, a & b]
    return [a + b, unsigned(a + b) < unsigned(a)]


@rule("arith.constant")
def _constant(_: Translator, op: ir.Operation) -> Value:
    value = constant(reader.elements(op.attributes["value"]))
    return spread(value, dict(enumerate(reader.result_shape(op))))


@rule("ub.poison")
def _poison(_: Translator, op: ir.Operation) -> Value:
    if None in (shape := reader.result_shape(op)):
        raise Error("a constant needs a static shape")
    return full(shape, 0, reader.result_dtype(op))


@rule("arith.select")
def _select(_: Translator, op: ir.Operation, condition: Value, a: Value, b: Value) -> Value:
    return select(condition, a, b)


_ORDERS = ["LT", "LE", "GT", "GE"]


@rule("arith.cmpi")
def _compare_integers(_: Translator, op: ir.Operation, a: Value, b: Value) -> Value:
    number = reader.integer(op, "predicate")
    if number >= 2:
        a, b = map(_as_signed if number < 6 else _as_unsigned, (a, b))
    return compare(["EQ", "NE", *_ORDERS, *_ORDERS][number], a, b)


# The predicates from `false` to `ord`. Those from `ueq` on are their negations, in another order.
_ORDERED: list[Callable[[Value, Value], Value]] = [
    lambda a, b: (a == b) & False,
    *(operator.eq, operator.gt, operator.ge, operator.lt, operator.le),
    lambda a, b: (a < b) | (a > b),
    lambda a, b: (a == a) & (b == b),
]
_NEGATED = {8: 6, 9: 5, 10: 4, 11: 3, 12: 2, 14: 7, 15: 0}


@rule("arith.cmpf")
def _compare_floats(_: Translator, op: ir.Operation, a: Value, b: Value) -> Value:
    number, a, b = reader.integer(op, "predicate"), _as_float(a), _as_float(b)
    if number < len(_ORDERED):
        return _ORDERED[number](a, b)
    return ~_ORDERED[_NEGATED[number]](a, b) if number in _NEGATED else a != b


@rule("arith.extf", "arith.truncf")
def _convert_float(_: Translator, op: ir.Operation, x: Value) -> Value:
    if reader.integer(op, "roundingmode"):
        raise Error("StableHLO rounds only to the nearest even number")
    return convert(x, reader.result_dtype(op))


register("arith", _as_signed, dict.fromkeys(["extsi", "trunci", "index_cast", "sitofp"], signed))


@rule("arith.extui", "arith.index_castui", "arith.uitofp")
def _convert_unsigned(_: Translator, op: ir.Operation, x: Value) -> Value:
    dtype = reader.result_dtype(op)
    return _narrow(x, dtype) if dtype == BOOL else convert(unsigned(x), dtype)


@rule("arith.fptosi", "arith.fptoui")
def _truncate(_: Translator, op: ir.Operation, x: Value) -> Value:
    dtype = reader.result_dtype(op)
    kind = "i" if op.name == "arith.fptosi" else "u"
    return _narrow(convert(_as_float(x), np.dtype(f"{kind}{dtype.itemsize}")), dtype)


@rule("arith.bitcast", "tensor.bitcast")
def _bitcast(_: Translator, op: ir.Operation, x: Value) -> Value:
    return bitcast(x, reader.result_dtype(op))


def _integer_power(base: Value, exponent: Value) -> Value:
    """XLA's own looks at only the low bits of the exponent."""
    result, square = select((exponent & 1) != 0, base, 1), base
    low, high = exponent.bounds
    for bit in range(1, (high if low >= 0 else np.iinfo(base.dtype).max).bit_length()):
        square *= square
        result = select((exponent & (1 << bit)) != 0, result * square, result)
    return select((exponent < 0) & (base != 1) & (base != -1), 0, result)


register("math", _as_signed, {"ipowi": _integer_power, **ops(absi="abs")})


@rule("math.ctlz", "math.cttz", "math.ctpop")
def _count_bits(_: Translator, op: ir.Operation, x: Value) -> Value:
    if x.dtype == BOOL:
        return x if op.name == "math.ctpop" else ~x
    if op.name == "math.ctlz":
        return apply("count_leading_zeros", x)
    return apply("popcnt", x if op.name == "math.ctpop" else ~x & (x - 1))


@rule("cf.assert")
def _assert(translator: Translator, op: ir.Operation, holds: Value) -> list[Value]:
    translator.require(holds, op.attributes["msg"].value_bytes.decode(errors="replace"))
    return []


@rule("mesh.wrap_index")
def _wrap_index(translator: Translator, op: ir.Operation, index: Value, size: Value) -> Value:
    wrapped, message = select(index < 0, index + size, index), "index {} is out of bounds"
    if size.number is None:
        translator.require(unsigned(wrapped) < unsigned(size), message, index)
        return wrapped
    message += f" for an axis of size {size.number}"
    translator.require(is_inside(wrapped, max(size.number, 0)), message, index)
    return clamp(wrapped, max(size.number, 1))
