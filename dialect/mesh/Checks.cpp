#include "dialect/mesh/Checks.h"

#include "dialect/mesh/Geometry.h"
#include "dialect/mesh/Reductions.h"
#include "llvm/ADT/SmallBitVector.h"

using namespace mlir;
using namespace mlir::mesh;

FailureOr<ClusterOp> mesh::verifyMeshAxes(Operation *user,
                                          FlatSymbolRefAttr name,
                                          ArrayRef<int16_t> axes,
                                          SymbolTableCollection *symbols) {
  auto cluster =
      symbols ? symbols->lookupNearestSymbolFrom<ClusterOp>(user, name)
              : SymbolTable::lookupNearestSymbolFrom<ClusterOp>(user, name);
  if (!cluster)
    return emitError(user->getLoc())
           << "Undefined required mesh symbol \"" << name.getValue() << "\".";
  // When one op is verified alone, its cluster may not have been.
  if (failed(cluster.verifyInvariants()))
    return failure();

  SmallVector<int16_t> sorted(axes);
  llvm::sort(sorted);
  if (std::adjacent_find(sorted.begin(), sorted.end()) != sorted.end())
    return emitError(user->getLoc(), "Mesh axes contains duplicate elements.");
  for (int16_t axis : axes)
    if (axis < 0 || axis >= cluster.getRank())
      return emitError(user->getLoc())
             << "0-based mesh axis index " << axis
             << " is out of bounds. The referenced mesh \"" << name.getValue()
             << "\" is of rank " << cluster.getRank() << ".";
  return cluster;
}

FailureOr<ClusterOp> mesh::verifySharding(Operation *user,
                                          MeshShardingAttr sharding,
                                          RankedTensorType type,
                                          SymbolTableCollection *symbols) {
  if (failed(verifyTensorLimits(user, type)) ||
      failed(
          sharding.verifyEncoding(type.getShape(), type.getElementType(),
                                  [&] { return emitError(user->getLoc()); })))
    return failure();
  return verifyMeshAxes(user, sharding.getCluster(), sharding.getAllAxes(),
                        symbols);
}

LogicalResult mesh::verifyTensorLimits(Operation *user, RankedTensorType type) {
  if (type.getRank() > kMaxTensorRank)
    return emitError(user->getLoc()) << "a tensor has rank " << type.getRank()
                                     << ", but the limit is " << kMaxTensorRank;
  return verifyTensorSize(user, type, /*padding=*/0);
}

LogicalResult mesh::verifyTensorSize(Operation *user, RankedTensorType type,
                                     int64_t padding) {
  int64_t bytes =
      std::min<uint64_t>(getElementBytes(type.getElementType()), INT64_MAX);
  const int64_t *largest = llvm::max_element(type.getShape());
  for (const int64_t &size : type.getShape())
    if (int64_t padded = 0;
        size > 0 &&
        (llvm::AddOverflow(size, &size == largest ? padding : 0, padded) ||
         llvm::MulOverflow(bytes, padded, bytes)))
      return emitError(user->getLoc())
             << "the size of " << type << (padding ? ", with padding," : "")
             << " overflows the limit of 64 bits";
  return success();
}

LogicalResult mesh::verifyTensorLimits(Operation *op) {
  for (TypeRange types :
       {TypeRange(op->getOperandTypes()), TypeRange(op->getResultTypes())})
    for (Type type : types)
      if (auto tensor = dyn_cast<RankedTensorType>(type);
          tensor && failed(verifyTensorLimits(op, tensor)))
        return failure();
  return success();
}

LogicalResult mesh::verifyDistinctDims(Operation *op, StringRef name,
                                       ArrayRef<int64_t> dims, int64_t rank) {
  llvm::SmallBitVector seen(rank);
  for (int64_t dim : dims) {
    if (dim < 0 || dim >= rank)
      return op->emitOpError() << name << " names dimension " << dim
                               << ", but the tensor has rank " << rank;
    if (seen.test(dim))
      return op->emitOpError()
             << name << " names dimension " << dim << " twice";
    seen.set(dim);
  }
  return success();
}

LogicalResult mesh::verifyIdentity(Operation *op, Partial reduction,
                                   Type element) {
  if (getIdentity(reduction, element))
    return success();
  return op->emitOpError() << "cannot reduce " << element << " by `"
                           << stringifyPartial(reduction) << "`";
}
