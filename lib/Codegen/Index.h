// Sizes, strides and offsets.

#ifndef MESHIR_LIB_CODEGEN_INDEX_H
#define MESHIR_LIB_CODEGEN_INDEX_H

#include "mlir/IR/Value.h"

namespace mlir::mesh::codegen {

class Emitter;

/// An i64 that is known now or computed at run time. Arithmetic folds where it
/// can and emits code otherwise, so one routine serves static and dynamic
/// shapes.
class Index {
public:
  Index(int64_t constant = 0) : constant(constant) {}
  Index(Emitter &emitter, Value value);

  bool isStatic() const { return !value; }
  int64_t getStatic() const {
    assert(isStatic());
    return constant;
  }
  /// The constant, or `fallback` if there is none.
  int64_t getStaticOr(int64_t fallback) const {
    return value ? fallback : constant;
  }
  /// Whether the two are known to be equal.
  bool is(Index other) const {
    return value == other.value && constant == other.constant;
  }
  /// Whether this is known to be `lhs * rhs`.
  bool isProduct(Index lhs, Index rhs) const;

  friend Index operator+(Index lhs, Index rhs);
  friend Index operator-(Index lhs, Index rhs);
  friend Index operator*(Index lhs, Index rhs);
  /// Division is unsigned, and the divisor must not be zero.
  friend Index operator/(Index lhs, Index rhs);
  friend Index operator%(Index lhs, Index rhs);
  friend Index min(Index lhs, Index rhs);
  friend Index max(Index lhs, Index rhs);

private:
  friend class Emitter;
  friend class Signature;

  template <typename Op, typename Fold>
  static Index combine(Index lhs, Index rhs, Fold fold);

  Emitter *emitter = nullptr;
  Value value;
  int64_t constant = 0;
};

Index product(ArrayRef<Index> factors);
/// Whether the lists are known to be equal.
bool areSame(ArrayRef<Index> lhs, ArrayRef<Index> rhs);

} // namespace mlir::mesh::codegen

#endif // MESHIR_LIB_CODEGEN_INDEX_H
