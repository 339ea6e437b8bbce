// Checks that several verifiers share. Each reports at `user`.

#ifndef MESHIR_DIALECT_MESH_CHECKS_H
#define MESHIR_DIALECT_MESH_CHECKS_H

#include "dialect/mesh/MeshOps.h"

namespace mlir::mesh {

/// Returns the cluster called `name`, once `axes` are known to be distinct axes
/// of it. Without `symbols`, finding it takes a scan of the module.
FailureOr<ClusterOp> verifyMeshAxes(Operation *user, FlatSymbolRefAttr name,
                                    ArrayRef<int16_t> axes,
                                    SymbolTableCollection *symbols);

/// Returns the sharding's cluster, once the sharding is known to fit both it
/// and `type`.
FailureOr<ClusterOp> verifySharding(Operation *user, MeshShardingAttr sharding,
                                    RankedTensorType type,
                                    SymbolTableCollection *symbols);

/// Checks the limits on a tensor's rank and size.
LogicalResult verifyTensorLimits(Operation *user, RankedTensorType type);

/// Checks the size alone, with `padding` added to the largest dimension.
LogicalResult verifyTensorSize(Operation *user, RankedTensorType type,
                               int64_t padding);

/// Checks every ranked tensor that `op` takes or makes.
LogicalResult verifyTensorLimits(Operation *op);

/// Checks that the list called `name` holds distinct dimensions of a tensor.
LogicalResult verifyDistinctDims(Operation *op, StringRef name,
                                 ArrayRef<int64_t> dims, int64_t rank);

/// Checks that `reduction` has an identity on `element`.
LogicalResult verifyIdentity(Operation *op, Partial reduction, Type element);

} // namespace mlir::mesh

#endif // MESHIR_DIALECT_MESH_CHECKS_H
