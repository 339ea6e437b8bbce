#include "dialect/mesh/Geometry.h"

using namespace mlir;
using namespace mlir::mesh;

int64_t mesh::getShardSize(int64_t size, int64_t devices) {
  if (ShapedType::isDynamic(size) || ShapedType::isDynamic(devices))
    return ShapedType::kDynamic;
  return llvm::divideCeilSigned(size, devices);
}

RankedTensorType mesh::getShardType(RankedTensorType global,
                                    MeshShardingAttr sharding, ClusterOp mesh) {
  SmallVector<int64_t> shape(global.getShape());
  for (auto [dim, size] : llvm::enumerate(shape))
    size = getShardSize(size, mesh.getGroupSize(sharding.getAxesOf(dim)));
  return global.clone(shape);
}

std::optional<SmallVector<int64_t>>
mesh::getCollectiveShape(ArrayRef<int64_t> input, int64_t groupSize,
                         std::optional<int64_t> cutDim,
                         std::optional<int64_t> joinedDim) {
  SmallVector<int64_t> shape(input);
  if (cutDim == joinedDim)
    return shape;
  if (cutDim)
    shape[*cutDim] = getShardSize(shape[*cutDim], groupSize);
  if (joinedDim) {
    int64_t &size = shape[*joinedDim];
    if (ShapedType::isDynamic(size) || ShapedType::isDynamic(groupSize))
      size = ShapedType::kDynamic;
    else if (llvm::MulOverflow(size, groupSize, size))
      return std::nullopt;
  }
  return shape;
}
