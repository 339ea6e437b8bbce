#ifndef MESHIR_DIALECT_MESH_MESHOPS_H
#define MESHIR_DIALECT_MESH_MESHOPS_H

#include "dialect/mesh/MeshAttributes.h"
#include "dialect/mesh/Slide.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::mesh {

/// What the ops that communicate have an effect on.
struct Network : SideEffects::Resource::Base<Network> {
  StringRef getName() final { return "mesh.network"; }
};

} // namespace mlir::mesh

#include "dialect/mesh/MeshInterfaces.h.inc"

#define GET_OP_CLASSES
#include "dialect/mesh/MeshOps.h.inc"

namespace mlir::mesh {

/// Whether `op` exchanges data with other devices.
inline bool communicates(Operation *op) {
  return isa<CollectiveOpInterface>(op) && !isa<AllSliceOp>(op);
}

/// Fails at `user`, saying how to give the size, if `cluster` has a `?`.
LogicalResult requireStaticShape(ClusterOp cluster, Operation *user);

} // namespace mlir::mesh

#endif // MESHIR_DIALECT_MESH_MESHOPS_H
