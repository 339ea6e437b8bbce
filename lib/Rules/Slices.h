// What the ops that read or write part of a tensor share. Where the part's
// position is static, it is the same factor, shifted. Elsewhere each device
// handles what falls in its own shard.

#ifndef MESHIR_LIB_RULES_SLICES_H
#define MESHIR_LIB_RULES_SLICES_H

#include "lib/Rules/Localizer.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/SmallBitVector.h"

namespace mlir::mesh {

TensorMap::Access getAccess(OffsetSizeAndStrideOpInterface op);

/// Returns the dimensions that a slice of these `sizes` lacks in its type.
llvm::SmallBitVector getDroppedDims(ArrayRef<int64_t> sizes,
                                    RankedTensorType slice);

/// Calls `bind` for each dimension of the sliced tensor, with the map of the
/// slice's matching dimension if the slice has a static place in it.
void forEachSlicedDim(OffsetSizeAndStrideOpInterface op, TensorMap &slice,
                      function_ref<void(unsigned, DimMap *)> bind);

/// Fails the run unless an element or a slice lies within operand `port`. On a
/// shard, one that does not would pass for another device's.
void checkBounds(Localizer &local, unsigned port, ValueRange indices);
void checkBounds(Localizer &local, unsigned port,
                 OffsetSizeAndStrideOpInterface op);

Value toValue(ImplicitLocOpBuilder &b, OpFoldResult index);

} // namespace mlir::mesh

#endif // MESHIR_LIB_RULES_SLICES_H
