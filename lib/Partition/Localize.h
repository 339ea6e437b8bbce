// Makes one op compute a device's share, once its operands are local.

#ifndef MESHIR_LIB_PARTITION_LOCALIZE_H
#define MESHIR_LIB_PARTITION_LOCALIZE_H

#include "lib/Partition/Share.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::mesh {

/// Changes `op` in place, or builds its replacement before it. Returns the
/// values that stand for its results.
SmallVector<Value> localize(Operation *op, Share &share);

/// Whether `op` is defined for all values of its operands, and so for padding.
bool isSafeOnPadding(Operation *op);

/// Returns `op`, or the generic op that replaces it. Result types are left to
/// the caller.
Operation *localizeBody(linalg::LinalgOp op, Share &share);

/// Zeroes the padding that the two inputs of a contraction would add to its
/// sum.
void maskContraction(Operation *op, Share &share);

// Each returns the replacement of the op's result, or null if the op needs no
// more than its local result type.
Value localizeSlice(tensor::ConcatOp op, Share &share);
Value localizeSlice(tensor::ExtractOp op, Share &share);
Value localizeSlice(tensor::ExtractSliceOp op, Share &share);
Value localizeSlice(tensor::InsertOp op, Share &share);
Value localizeSlice(tensor::InsertSliceOp op, Share &share);
Value localizeSlice(tensor::PadOp op, Share &share);

/// Turns the global `indices` into those of the shard of operand `port`, in the
/// dimensions that a lookup splits. Returns whether this device has the
/// element, or null if all do.
Value localizeLookup(ImplicitLocOpBuilder &b, Share &share, unsigned port,
                     MutableArrayRef<Value> indices, unsigned firstFactor = 0);

/// Builds `element` if `isOwned`, and else what adds nothing to a lookup.
Value buildContribution(ImplicitLocOpBuilder &b, Value isOwned, Value element);

} // namespace mlir::mesh

#endif // MESHIR_LIB_PARTITION_LOCALIZE_H
