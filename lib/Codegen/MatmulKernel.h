// The blocked matrix product.

#ifndef MESHIR_LIB_CODEGEN_MATMULKERNEL_H
#define MESHIR_LIB_CODEGEN_MATMULKERNEL_H

#include "lib/Codegen/Formula.h"

namespace mlir::mesh::codegen {

/// An operand whose dimensions form three groups, in this order, none empty.
/// Each group counts as one row-major dimension.
struct Factor {
  ArrayRef<Index> getBatch() const {
    return ArrayRef(formula.sizes).take_front(numBatch);
  }
  ArrayRef<Index> getFree() const {
    return ArrayRef(formula.sizes).slice(numBatch, numFree);
  }
  ArrayRef<Index> getDepth() const {
    return ArrayRef(formula.sizes).drop_front(numBatch + numFree);
  }
  /// Whether every load is contiguous or constant along the last dimension of
  /// the free, or of the depth, group.
  bool runsAlongFree() const { return runsAlong(numBatch + numFree - 1); }
  bool runsAlongDepth() const { return runsAlong(formula.sizes.size() - 1); }
  bool runsAlong(unsigned dim) const;

  Formula formula;
  unsigned numBatch = 0, numFree = 0;
};

/// All three have the same elements: f32, f64, i32 or i64.
struct Product {
  Factor lhs, rhs;
  /// Dense: batch x rows x columns.
  Formula output;
  Index depth;
  /// Whether the product is added to what `output` holds.
  bool accumulates = false;
  /// Replaces each finished part of `output`, while that is still in cache.
  std::optional<Formula> epilogue;
};

/// How many columns of the product read one packed copy of the left operand.
int64_t getBlockColumns(const Target &target, Type element);

void emitProduct(Emitter &e, Product product);

} // namespace mlir::mesh::codegen

#endif // MESHIR_LIB_CODEGEN_MATMULKERNEL_H
