// The arith and math ops, on registers.

#include "lib/Codegen/Arithmetic.h"

#include "lib/Codegen/Elements.h"
#include "lib/Codegen/Transcendental.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::codegen;

bool codegen::isArithmetic(Operation *op) {
  if (auto truncate = dyn_cast<arith::TruncFOp>(op))
    return truncate.getRoundingmode().value_or(
               arith::RoundingMode::to_nearest_even) ==
           arith::RoundingMode::to_nearest_even;
  return isa_and_present<arith::ArithDialect, math::MathDialect>(
             op->getDialect()) &&
         !isa<arith::ConstantOp, arith::ScalingExtFOp, arith::ScalingTruncFOp>(
             op);
}

Value codegen::multiplyAdd(Emitter &e, Value a, Value b, Value c) {
  if (!isa<FloatType>(getElementTypeOrSelf(a)))
    return arith::AddIOp::create(e, arith::MulIOp::create(e, a, b), c);
  if (isa<VectorType>(a.getType()))
    return vector::FMAOp::create(e, a, b, c);
  return LLVM::FMulAddOp::create(e, a, b, c);
}

static Value compareWith(Emitter &e, Predicate predicate, Value value,
                         int64_t number) {
  return arith::CmpIOp::create(e, predicate, value,
                               e.constant(value.getType(), number));
}

/// Division by zero gives 0, and the least integer over -1 wraps around.
static Value emitDivision(Emitter &e, Operation *op, Value lhs, Value rhs) {
  Type type = lhs.getType();
  Value zero = e.constant(type, 0), one = e.constant(type, 1);
  bool isSigned = !isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp>(op);
  auto equals = [&](int64_t number) {
    return e.createOrFold<arith::CmpIOp>(Predicate::eq, rhs,
                                         e.constant(type, number));
  };
  Value byZero = equals(0), byMinusOne = isSigned ? equals(-1) : byZero;
  Value divisor = e.select(e.either(byZero, byMinusOne), one, rhs);
  if (isa<arith::RemSIOp>(op))
    return arith::RemSIOp::create(e, lhs, divisor);
  if (isa<arith::RemUIOp>(op))
    return arith::RemUIOp::create(e, lhs, divisor);

  Value quotient = isSigned ? Value(arith::DivSIOp::create(e, lhs, divisor))
                            : arith::DivUIOp::create(e, lhs, divisor);
  if (!isa<arith::DivSIOp, arith::DivUIOp>(op)) {
    Value adjust = arith::CmpIOp::create(
        e, Predicate::ne, arith::MulIOp::create(e, quotient, divisor), lhs);
    bool floors = isa<arith::FloorDivSIOp>(op);
    if (isSigned)
      adjust = e.both(adjust,
                      compareWith(e, floors ? Predicate::slt : Predicate::sge,
                                  arith::XOrIOp::create(e, lhs, divisor), 0));
    quotient = arith::AddIOp::create(
        e, quotient, e.select(adjust, e.constant(type, floors ? -1 : 1), zero));
  }
  if (isSigned)
    quotient =
        e.select(byMinusOne, arith::SubIOp::create(e, zero, lhs), quotient);
  return e.select(byZero, zero, quotient);
}

/// Shifting by the width or more shifts every bit out.
static Value emitShift(Emitter &e, Operation *op, Value value, Value amount) {
  Type type = value.getType();
  Value last =
      e.constant(type, getElementTypeOrSelf(type).getIntOrFloatBitWidth() - 1);
  Value clamped = arith::MinUIOp::create(e, amount, last);
  if (isa<arith::ShRSIOp>(op))
    return arith::ShRSIOp::create(e, value, clamped);
  Value shifted = isa<arith::ShLIOp>(op)
                      ? Value(arith::ShLIOp::create(e, value, clamped))
                      : arith::ShRUIOp::create(e, value, clamped);
  return e.select(arith::CmpIOp::create(e, Predicate::ule, amount, last),
                  shifted, e.constant(type, 0));
}

/// Squares and multiplies. A negative exponent truncates towards zero.
static Value emitIntegerPower(Emitter &e, Value base, Value exponent) {
  Type type = base.getType();
  Value zero = e.constant(type, 0), one = e.constant(type, 1);
  int64_t width = getElementTypeOrSelf(type).getIntOrFloatBitWidth();
  if (width == 1)
    return e.either(base, e.negate(exponent));
  APInt known;
  int64_t bits = matchPattern(exponent, m_ConstantInt(&known))
                     ? known.getActiveBits()
                     : width;
  Value power = e.loop(0, bits, 1, {one, base, exponent},
                       [&](Index, ValueRange state) -> Values {
                         Value bit = arith::AndIOp::create(e, state[2], one);
                         Value factor =
                             e.select(compareWith(e, Predicate::ne, bit, 0),
                                      state[1], one);
                         return {arith::MulIOp::create(e, state[0], factor),
                                 arith::MulIOp::create(e, state[1], state[1]),
                                 arith::ShRUIOp::create(e, state[2], one)};
                       })[0];
  Value vanishes = e.both(compareWith(e, Predicate::slt, exponent, 0),
                          e.both(compareWith(e, Predicate::ne, base, 1),
                                 compareWith(e, Predicate::ne, base, -1)));
  return e.select(vanishes, zero, power);
}

static Value emitClassTest(Emitter &e, Operation *op, Value value) {
  using arith::CmpFPredicate;
  Value magnitude = math::AbsFOp::create(e, value);
  auto compare = [&](CmpFPredicate predicate, double bound) -> Value {
    return arith::CmpFOp::create(e, predicate, magnitude,
                                 e.floatConstant(value.getType(), bound));
  };
  if (isa<math::IsNaNOp>(op))
    return compare(CmpFPredicate::UNO, 0);
  if (isa<math::IsInfOp>(op))
    return compare(CmpFPredicate::OEQ, INFINITY);
  Value finite = compare(CmpFPredicate::OLT, INFINITY);
  if (isa<math::IsFiniteOp>(op))
    return finite;
  APFloat least = APFloat::getSmallestNormalized(
      cast<FloatType>(getElementTypeOrSelf(op->getOperand(0)))
          .getFloatSemantics());
  return e.both(finite, compare(CmpFPredicate::OGE, least.convertToDouble()));
}

/// The same op on registers, without the flags that could make poison.
static Values recreate(Emitter &e, Operation *op, ValueRange operands) {
  OperationState state(e.getLoc(), op->getName());
  state.addOperands(operands);
  for (Type type : op->getResultTypes())
    state.addTypes(withLanes(getRegisterType(getElementTypeOrSelf(type)),
                             getLanes(operands[0])));
  if (isa<arith::CmpIOp, arith::CmpFOp>(op))
    state.addAttribute("predicate", op->getAttr("predicate"));
  return Values(e.insert(Operation::create(state))->getResults());
}

Values codegen::emitUnrounded(Emitter &e, Operation *op, ValueRange in) {
  return TypeSwitch<Operation *, Values>(op)
      .Case<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
            arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(
          [&](Operation *) {
            return Values{emitDivision(e, op, in[0], in[1])};
          })
      .Case<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(
          [&](Operation *) { return Values{emitShift(e, op, in[0], in[1])}; })
      .Case<math::IsNaNOp, math::IsInfOp, math::IsFiniteOp, math::IsNormalOp>(
          [&](Operation *) { return Values{emitClassTest(e, op, in[0])}; })
      .Case([&](math::IPowIOp) {
        return Values{emitIntegerPower(e, in[0], in[1])};
      })
      .Case([&](math::ClampFOp) {
        Value capped = arith::MinimumFOp::create(e, in[0], in[2]);
        return Values{arith::MaximumFOp::create(e, capped, in[1])};
      })
      .Default([&](Operation *) {
        return isTranscendental(op) ? emitTranscendental(e, op, in)
                                    : recreate(e, op, in);
      });
}

Values codegen::emitArithmetic(Emitter &e, Operation *op, ValueRange operands) {
  Type from = getElementTypeOrSelf(op->getOperand(0));
  Type to = getElementTypeOrSelf(op->getResult(0));
  if (isa<arith::BitcastOp>(op))
    return {bitcast(e, operands[0], from, to)};
  if (isa<CastOpInterface>(op))
    return {convert(e, operands[0], from, to,
                    isa<arith::ExtUIOp, arith::UIToFPOp, arith::FPToUIOp,
                        arith::IndexCastUIOp>(op))};

  Values results = emitUnrounded(e, op, operands);
  if (!isa<arith::SelectOp, arith::NegFOp, math::AbsFOp, arith::MaximumFOp,
           arith::MinimumFOp, arith::MaxNumFOp, arith::MinNumFOp>(op))
    for (Value &result : results)
      result = roundTo(e, result, to);
  return results;
}

Value codegen::emitWrapIndex(Emitter &e, Value index, Value size, Value mask) {
  std::string message = "index {} is out of bounds";
  if (APInt known; matchPattern(size, m_ConstantInt(&known)))
    message += " for an axis of size " + std::to_string(known.getSExtValue());
  int64_t lanes = std::max(getLanes(index), getLanes(size));
  index = e.broadcast(index, lanes);
  size = e.broadcast(size, lanes);
  Value wrapped = e.select(compareWith(e, Predicate::slt, index, 0),
                           arith::AddIOp::create(e, index, size), index);
  Value isBad =
      e.both(arith::CmpIOp::create(e, Predicate::uge, wrapped, size), mask);
  if (getLanes(isBad) == 1) {
    e.when(isBad, [&] { e.fail(message, Index(e, index)); });
    return wrapped;
  }
  e.when(vector::ReductionOp::create(e, vector::CombiningKind::OR, isBad), [&] {
    Value all = e.broadcast(index, getLanes(isBad));
    Value culprit = vector::ReductionOp::create(
        e, vector::CombiningKind::MAXSI,
        e.select(isBad, all, e.constant(all.getType(), INT64_MIN)));
    e.fail(message, Index(e, culprit));
  });
  return wrapped;
}
