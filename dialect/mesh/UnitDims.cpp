#include "dialect/mesh/UnitDims.h"

#include "mlir/IR/BuiltinTypeInterfaces.h"

using namespace mlir;
using namespace mlir::mesh;

std::optional<ShapeEqualityDescriptor>
mesh::getInsertedOrDeletedUnitDims(ArrayRef<int64_t> pre,
                                   ArrayRef<int64_t> post) {
  // Without elements, their number says nothing about a dynamic size.
  if (llvm::count_if(pre, ShapedType::isDynamic) >
      (llvm::is_contained(pre, 0) ? 0 : 1))
    return std::nullopt;

  ShapeEqualityDescriptor descriptor;
  int64_t from = 0, to = 0, preRank = pre.size(), postRank = post.size();
  while (from < preRank || to < postRank) {
    if (from < preRank && to < postRank && pre[from] == post[to]) {
      ++from;
      ++to;
    } else if (from < preRank && pre[from] == 1) {
      descriptor.deletedDimensions.push_back(from++);
    } else if (to < postRank && post[to] == 1) {
      descriptor.insertedDimensions.push_back(to++);
    } else {
      return std::nullopt;
    }
  }
  return descriptor;
}
