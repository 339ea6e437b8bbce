// Reshapes that only insert or delete dimensions of size 1.

#ifndef MESHIR_DIALECT_MESH_UNITDIMS_H
#define MESHIR_DIALECT_MESH_UNITDIMS_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <optional>

namespace mlir::mesh {

/// Two shapes are the same once these dimensions are left out. Both ascend.
struct ShapeEqualityDescriptor {
  /// Dimensions of the shape before.
  SmallVector<int64_t> deletedDimensions;
  /// Dimensions of the shape after.
  SmallVector<int64_t> insertedDimensions;

  /// Turns an entry for each dimension before into one for each dimension
  /// after, with `filler` for those that are inserted.
  template <typename T>
  SmallVector<T> apply(ArrayRef<T> entries, T filler) const {
    SmallVector<T> result(entries);
    for (int64_t dim : llvm::reverse(deletedDimensions))
      result.erase(result.begin() + dim);
    for (int64_t dim : insertedDimensions)
      result.insert(result.begin() + dim, filler);
    return result;
  }
};

/// Returns how `post` differs from `pre`, if that is only by dimensions of size
/// 1. Of a run of those, the leftmost are the ones kept. One dynamic size on
/// each side counts as equal, since a reshape keeps the number of elements;
/// with more there is no telling, and no result.
std::optional<ShapeEqualityDescriptor>
getInsertedOrDeletedUnitDims(ArrayRef<int64_t> pre, ArrayRef<int64_t> post);

} // namespace mlir::mesh

#endif // MESHIR_DIALECT_MESH_UNITDIMS_H
