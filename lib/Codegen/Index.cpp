// Sizes, strides and offsets.

#include "lib/Codegen/Index.h"

#include "lib/Codegen/Emitter.h"
#include "mlir/IR/Matchers.h"

#include <functional>

namespace mlir::mesh::codegen {

Index::Index(Emitter &emitter, Value value) {
  APInt known;
  if (matchPattern(value, m_ConstantInt(&known))) {
    constant = known.getSExtValue();
    return;
  }
  this->emitter = &emitter;
  this->value = value;
}

bool Index::isProduct(Index lhs, Index rhs) const {
  if (lhs.is(0) || rhs.is(0) || lhs.is(1) || rhs.is(1) ||
      (lhs.isStatic() && rhs.isStatic()))
    return is(lhs * rhs);
  auto multiply = value ? value.getDefiningOp<arith::MulIOp>() : nullptr;
  return multiply && lhs.is({*emitter, multiply.getLhs()}) &&
         rhs.is({*emitter, multiply.getRhs()});
}

template <typename Op, typename Fold>
Index Index::combine(Index lhs, Index rhs, Fold fold) {
  if (lhs.isStatic() && rhs.isStatic())
    return fold(lhs.constant, rhs.constant);
  Emitter &e = lhs.value ? *lhs.emitter : *rhs.emitter;
  return {e, Op::create(e, e.get(lhs), e.get(rhs))};
}

Index operator+(Index lhs, Index rhs) {
  if (lhs.is(0) || rhs.is(0))
    return lhs.is(0) ? rhs : lhs;
  return Index::combine<arith::AddIOp>(lhs, rhs, std::plus<uint64_t>());
}

Index operator-(Index lhs, Index rhs) {
  if (rhs.is(0))
    return lhs;
  return Index::combine<arith::SubIOp>(lhs, rhs, std::minus<uint64_t>());
}

Index operator*(Index lhs, Index rhs) {
  if (lhs.is(0) || rhs.is(1))
    return lhs;
  if (rhs.is(0) || lhs.is(1))
    return rhs;
  return Index::combine<arith::MulIOp>(lhs, rhs, std::multiplies<uint64_t>());
}

Index operator/(Index lhs, Index rhs) {
  if (lhs.is(0) || rhs.is(1))
    return lhs;
  return Index::combine<arith::DivUIOp>(lhs, rhs, std::divides<uint64_t>());
}

Index operator%(Index lhs, Index rhs) {
  if (lhs.is(0) || rhs.is(1))
    return 0;
  return Index::combine<arith::RemUIOp>(lhs, rhs, std::modulus<uint64_t>());
}

Index min(Index lhs, Index rhs) {
  return Index::combine<arith::MinSIOp>(
      lhs, rhs, [](int64_t a, int64_t b) { return std::min(a, b); });
}

Index max(Index lhs, Index rhs) {
  return Index::combine<arith::MaxSIOp>(
      lhs, rhs, [](int64_t a, int64_t b) { return std::max(a, b); });
}

Index product(ArrayRef<Index> factors) {
  Index result = 1;
  for (Index factor : llvm::reverse(factors))
    result = result * factor;
  return result;
}

bool areSame(ArrayRef<Index> lhs, ArrayRef<Index> rhs) {
  return llvm::equal(lhs, rhs, [](Index a, Index b) { return a.is(b); });
}

} // namespace mlir::mesh::codegen
