"""Arithmetic on one element, in the body of a linalg op or on the bounds of a slice."""

from collections.abc import Callable
from typing import Any

from meshir._core.types import BOOL, FLOAT32, INT64, DType, Number, is_float, widened
from meshir._ir import attributes as attrs
from meshir._ir.attributes import Attributes, Comparison
from meshir._ir.types import element_type
from meshir._ops.context import current_trace
from meshir._ops.tracer import Tracer
from meshir.mlir import ir

_Operator = Callable[["Scalar", "Scalar | Number"], "Scalar"]


def _by_kind(dtype: DType, floating: str, signed: str, unsigned: str) -> str:
    return floating if is_float(dtype) else signed if dtype.kind == "i" else unsigned


def _arith(floating: str, signed: str, unsigned: str = "") -> _Operator:
    def method(self: "Scalar", other: "Scalar | Number") -> "Scalar":
        name = _by_kind(self.dtype, floating, signed, unsigned or signed)
        return self._apply(f"arith.{name}", other)

    return method


def _comparison(symbol: Comparison) -> _Operator:
    def method(self: "Scalar", other: "Scalar | Number") -> "Scalar":
        predicate = current_trace().cached(attrs.predicate, symbol, self.dtype)
        name = "arith.cmpf" if is_float(self.dtype) else "arith.cmpi"
        return _emit(name, [self.value, self.like(other).value], BOOL, {"predicate": predicate})

    return method


def _emit(
    name: str, operands: list[ir.Value], dtype: DType, attributes: Attributes | None = None
) -> "Scalar":
    trace = current_trace()
    type = trace.cached(element_type, dtype)
    return Scalar(trace.emit(name, operands, [type], attributes).result, dtype)


class Scalar:
    """An SSA scalar with its dtype. Operators are the machine's: `/` truncates integers.

    The other operand is a `Scalar` of the same dtype, or a number.
    """

    __slots__ = ("dtype", "value")

    def __init__(self, value: ir.Value, dtype: DType) -> None:
        self.value = value
        self.dtype = dtype

    @staticmethod
    def constant(number: Number, dtype: DType) -> "Scalar":
        type = current_trace().cached(element_type, dtype)
        return _emit("arith.constant", [], dtype, {"value": attrs.number(number, dtype, type)})

    @staticmethod
    def of(x: Tracer) -> "Scalar":
        """The element of a tensor of rank 0."""
        return Scalar.extract(x.value, x.dtype)

    @staticmethod
    def position(dimension: int) -> "Scalar":
        """Where the element that is being computed lies along `dimension`, as an int64."""
        return Scalar.from_index(loop_index(dimension))

    @staticmethod
    def from_index(index: ir.Value) -> "Scalar":
        return _emit("arith.index_cast", [index], INT64)

    @staticmethod
    def extract(tensor: ir.Value, dtype: DType, *indices: ir.Value) -> "Scalar":
        return _emit("tensor.extract", [tensor, *indices], dtype)

    def to_index(self) -> ir.Value:
        operand = self.cast(INT64).value
        return current_trace().emit("arith.index_cast", [operand], [ir.IndexType.get()]).result

    def like(self, other: "Scalar | Number") -> "Scalar":
        return other if isinstance(other, Scalar) else Scalar.constant(other, self.dtype)

    def _apply(self, name: str, *others: "Scalar | Number") -> "Scalar":
        """The op `name`, whose operands and result all have this type."""
        return _emit(name, [self.value, *[self.like(x).value for x in others]], self.dtype)

    def math(self, name: str, *others: "Scalar | Number") -> "Scalar":
        """The function of floats that the math dialect calls `name`."""
        return self._apply(f"math.{name}", *others)

    def bitcast(self, dtype: DType) -> "Scalar":
        """The same bits as `dtype`, which has their width."""
        return _emit("arith.bitcast", [self.value], dtype)

    def require(self, message: str) -> None:
        """Fails the run unless this is true."""
        current_trace().emit("cf.assert", [self.value], [], {"msg": ir.StringAttr.get(message)})

    def select(self, if_true: "Scalar | Number", if_false: "Scalar | Number") -> "Scalar":
        model = if_true if isinstance(if_true, Scalar) else if_false
        assert isinstance(model, Scalar), "one side must give the type"
        operands = [self.value, model.like(if_true).value, model.like(if_false).value]
        return _emit("arith.select", operands, model.dtype)

    def cast(self, dtype: DType) -> "Scalar":
        """Converts as `astype` does."""
        source = self.dtype
        if source == dtype:
            return self
        if dtype == BOOL:
            return self.cast(widened(source)) != 0
        if is_float(source) and not is_float(dtype):
            return self._truncate().cast(dtype)
        if is_float(dtype) and not is_float(source):
            name = "arith.sitofp" if source.kind == "i" else "arith.uitofp"
            return _emit(name, [self.value], widened(dtype)).cast(dtype)
        if source != BOOL and source.itemsize == dtype.itemsize:
            return self.cast(FLOAT32).cast(dtype) if is_float(dtype) else Scalar(self.value, dtype)
        if source.itemsize > dtype.itemsize:
            return _emit(
                _by_kind(dtype, "arith.truncf", *["arith.trunci"] * 2), [self.value], dtype
            )
        name = _by_kind(source, "arith.extf", "arith.extsi", "arith.extui")
        return _emit(name, [self.value], dtype)

    def _truncate(self) -> "Scalar":
        """The low 64 bits of the integer part. Out of range, `fptosi` alone would be poison."""
        wide = self.cast(widened(self.dtype))
        wrapped = (wide >= 2.0**63).select(wide - 2.0**64, wide)
        fits = wrapped.math("absf") < 2.0**63
        return _emit("arith.fptosi", [fits.select(wrapped, -(2.0**63)).value], INT64)

    def __neg__(self) -> "Scalar":
        return self._apply("arith.negf") if is_float(self.dtype) else self.like(0) - self

    def __invert__(self) -> "Scalar":
        return self ^ -1

    __add__ = _arith("addf", "addi")
    __sub__ = _arith("subf", "subi")
    __mul__ = _arith("mulf", "muli")
    __truediv__ = _arith("divf", "divsi", "divui")
    __mod__ = _arith("remf", "remsi", "remui")
    __and__ = _arith("", "andi")
    __or__ = _arith("", "ori")
    __xor__ = _arith("", "xori")
    __lshift__ = _arith("", "shli")
    __rshift__ = _arith("", "shrsi", "shrui")
    maximum = _arith("maximumf", "maxsi", "maxui")
    minimum = _arith("minimumf", "minsi", "minui")
    maxnum, minnum = _arith("maxnumf", ""), _arith("minnumf", "")
    __eq__: Any = _comparison("==")
    __ne__: Any = _comparison("!=")
    __lt__, __le__ = _comparison("<"), _comparison("<=")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")


Kernel = Callable[..., Scalar]
Combiner = Callable[[Scalar, Scalar], Scalar]


def loop_index(dimension: int) -> ir.Value:
    """The position along a loop of the enclosing linalg op."""
    dim = attrs.i64(dimension)
    return current_trace().emit("linalg.index", [], [ir.IndexType.get()], {"dim": dim}).result


def index_constant(number: int) -> ir.Value:
    type, value = ir.IndexType.get(), attrs.index(number)
    return current_trace().emit("arith.constant", [], [type], {"value": value}).result
