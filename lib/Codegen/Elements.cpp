// Elements in registers and in memory.

#include "lib/Codegen/Elements.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::codegen;

bool codegen::isSupportedElement(Type element) {
  if (auto integer = dyn_cast<IntegerType>(element))
    return integer.getWidth() >= 1 && integer.getWidth() <= 64;
  return isa<IndexType, Float16Type, BFloat16Type, Float32Type, Float64Type>(
      element);
}

bool codegen::isNarrowFloat(Type element) {
  return element.isF16() || element.isBF16();
}

int64_t codegen::getByteSize(Type element) {
  if (element.isIndex())
    return 8;
  return llvm::PowerOf2Ceil(
      llvm::divideCeil(element.getIntOrFloatBitWidth(), 8));
}

Type codegen::getRegisterType(Type element) {
  MLIRContext *context = element.getContext();
  if (isa<FloatType>(element))
    return isNarrowFloat(element) ? Float32Type::get(context) : element;
  return IntegerType::get(
      context, element.isIndex() ? 64 : element.getIntOrFloatBitWidth());
}

static Type getMemoryType(Type element) {
  if (element.isF32() || element.isF64())
    return element;
  return IntegerType::get(element.getContext(), 8 * getByteSize(element));
}

int64_t codegen::getLanes(Value value) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.getNumElements() : 1;
}

Type codegen::withLanes(Type scalar, int64_t lanes) {
  return lanes == 1 ? scalar : VectorType::get(lanes, scalar);
}

Value codegen::getConstant(Emitter &e, TypedAttr attr) {
  Type type = getRegisterType(attr.getType());
  if (auto integer = dyn_cast<IntegerAttr>(attr))
    return e.constant(e.getIntegerAttr(type, integer.getValue()));
  if (type == attr.getType())
    return e.constant(attr);
  return e.floatConstant(type, cast<FloatAttr>(attr).getValueAsDouble());
}

//===----------------------------------------------------------------------===//
// Conversions
//===----------------------------------------------------------------------===//

template <typename Op>
static Value castTo(Emitter &e, Value value, Type scalar) {
  Type type = withLanes(scalar, getLanes(value));
  return type == value.getType() ? value : Op::create(e, type, value);
}

template <typename Op>
static Value withConstant(Emitter &e, Value value, int64_t number) {
  return Op::create(e, value, e.constant(value.getType(), number));
}

/// From a register to its bits in memory.
static Value encode(Emitter &e, Value value, Type element) {
  Type memory = getMemoryType(element);
  if (element.isF16())
    return castTo<arith::BitcastOp>(
        e, castTo<arith::TruncFOp>(e, value, element), memory);
  if (element.isBF16()) {
    Value bits = castTo<arith::BitcastOp>(e, value, e.getI32Type());
    return castTo<arith::TruncIOp>(e, withConstant<arith::ShRUIOp>(e, bits, 16),
                                   memory);
  }
  return castTo<arith::ExtUIOp>(e, value, memory);
}

static Value decode(Emitter &e, Value value, Type element) {
  Type type = getRegisterType(element);
  if (element.isF16())
    return castTo<arith::ExtFOp>(e, castTo<arith::BitcastOp>(e, value, element),
                                 type);
  if (element.isBF16()) {
    Value bits = castTo<arith::ExtUIOp>(e, value, e.getI32Type());
    return castTo<arith::BitcastOp>(e, withConstant<arith::ShLIOp>(e, bits, 16),
                                    type);
  }
  // NumPy takes any byte but 0 for true.
  if (element.isInteger(1))
    return arith::CmpIOp::create(e, Predicate::ne, value,
                                 e.constant(value.getType(), 0));
  return castTo<arith::TruncIOp>(e, value, type);
}

Value codegen::roundTo(Emitter &e, Value value, Type element) {
  if (element.isF16())
    return decode(e, encode(e, value, element), element);
  if (!element.isBF16())
    return value;
  // To nearest, ties to even: add just under a half, plus the last kept bit.
  Value bits = castTo<arith::BitcastOp>(e, value, e.getI32Type());
  Value odd = withConstant<arith::AndIOp>(
      e, withConstant<arith::ShRUIOp>(e, bits, 16), 1);
  Value rounded = withConstant<arith::AddIOp>(
      e, arith::AddIOp::create(e, bits, odd), 0x7fff);
  Value isNaN =
      arith::CmpFOp::create(e, arith::CmpFPredicate::UNO, value, value);
  bits = e.select(isNaN, e.constant(bits.getType(), 0x7fc00000),
                  withConstant<arith::AndIOp>(e, rounded, 0xffff0000));
  return castTo<arith::BitcastOp>(e, bits, e.getF32Type());
}

/// From f64 to f32 with an odd last bit if inexact, so that rounding again to
/// a narrower type gives what one rounding would.
static Value truncateToOdd(Emitter &e, Value wide) {
  constexpr int64_t dropped = (int64_t(1) << 29) - 1;
  Value bits = castTo<arith::BitcastOp>(e, wide, e.i64);
  Value sticky = withConstant<arith::AddIOp>(
      e, withConstant<arith::AndIOp>(e, bits, dropped), dropped);
  bits = withConstant<arith::AndIOp>(e, arith::OrIOp::create(e, bits, sticky),
                                     ~dropped);
  return castTo<arith::TruncFOp>(
      e, castTo<arith::BitcastOp>(e, bits, e.getF64Type()), e.getF32Type());
}

Value codegen::convert(Emitter &e, Value value, Type from, Type to,
                       bool isUnsigned) {
  if (from == to)
    return value;
  Type source = getRegisterType(from), type = getRegisterType(to);
  bool widens = source.getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth();
  if (isa<FloatType>(to)) {
    if (!isa<FloatType>(from))
      value = isUnsigned ? castTo<arith::UIToFPOp>(e, value, type)
                         : castTo<arith::SIToFPOp>(e, value, type);
    else if (from.isF64() && to.isF16())
      value = truncateToOdd(e, value);
    else
      value = widens ? castTo<arith::ExtFOp>(e, value, type)
                     : castTo<arith::TruncFOp>(e, value, type);
    return roundTo(e, value, to);
  }
  // Out of range the result is arbitrary, but it must not be poison.
  if (isa<FloatType>(from))
    return LLVM::FreezeOp::create(
        e, isUnsigned ? castTo<arith::FPToUIOp>(e, value, type)
                      : castTo<arith::FPToSIOp>(e, value, type));
  if (!widens)
    return castTo<arith::TruncIOp>(e, value, type);
  return isUnsigned ? castTo<arith::ExtUIOp>(e, value, type)
                    : castTo<arith::ExtSIOp>(e, value, type);
}

Value codegen::bitcast(Emitter &e, Value value, Type from, Type to) {
  Value bits = encode(e, value, from);
  return decode(e, castTo<arith::BitcastOp>(e, bits, getMemoryType(to)), to);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Value codegen::advance(Emitter &e, Value data, Type element, Index offset) {
  if (offset.is(0))
    return data;
  return LLVM::GEPOp::create(e, e.pointer, getMemoryType(element), data,
                             ValueRange(e.get(offset)));
}

Value codegen::load(Emitter &e, Value data, Type element, int64_t lanes,
                    Value mask, Index stride) {
  Type scalar = getMemoryType(element), type = withLanes(scalar, lanes);
  unsigned alignment = getByteSize(element);
  Value bits;
  if (lanes == 1 || (stride.is(1) && !mask)) {
    // A disabled scalar comes from a harmless address.
    if (mask)
      data = e.select(mask, data, e.table({0}));
    bits = LLVM::LoadOp::create(e, type, data, alignment);
  } else if (stride.is(1)) {
    bits = LLVM::MaskedLoadOp::create(e, type, data, e.broadcast(mask, lanes),
                                      e.constant(type, 0), alignment);
  } else if (mask) {
    return gather(e, data, element, e.iota(0, lanes, stride), mask);
  } else {
    Values elements;
    for (int64_t lane = 0; lane < lanes; ++lane)
      elements.push_back(LLVM::LoadOp::create(
          e, scalar, advance(e, data, element, stride * lane), alignment));
    bits = vector::FromElementsOp::create(e, type, elements);
  }
  return decode(e, bits, element);
}

Value codegen::gather(Emitter &e, Value data, Type element, Value offsets,
                      Value mask) {
  int64_t lanes = getLanes(offsets);
  Type scalar = getMemoryType(element), type = withLanes(scalar, lanes);
  Value addresses = LLVM::GEPOp::create(e, withLanes(e.pointer, lanes), scalar,
                                        data, ValueRange(offsets));
  mask = e.broadcast(mask ? mask : e.constant(e.getI1Type(), 1), lanes);
  Value bits = LLVM::masked_gather::create(
      e, type, addresses, mask, e.constant(type, 0), getByteSize(element));
  return decode(e, bits, element);
}

void codegen::store(Emitter &e, Value value, Value data, Type element,
                    Value mask) {
  Value bits = encode(e, value, element);
  unsigned alignment = getByteSize(element);
  // LLVM 22 writes too much when it truncates into the only lane of a known
  // mask.
  if (DenseElementsAttr known; mask && matchPattern(mask, m_Constant(&known))) {
    int64_t count = llvm::count(known.getValues<bool>(), true);
    bits = vector::ShuffleOp::create(e, bits, bits,
                                     llvm::to_vector(llvm::seq(count)));
    mask = nullptr;
  }
  if (mask)
    LLVM::MaskedStoreOp::create(e, bits, data, mask, alignment);
  else
    LLVM::StoreOp::create(e, bits, data, alignment);
}
