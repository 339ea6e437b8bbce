#ifndef MESHIR_DIALECT_MESH_ENCODINGS_H
#define MESHIR_DIALECT_MESH_ENCODINGS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::mesh {

/// Checks each sharding in a tensor type against its mesh, which a type cannot
/// see, and takes it out of the type. One in a signature becomes the attribute
/// `mesh.sharding`. On failure the module is unchanged.
LogicalResult convertShardingEncodings(ModuleOp module);

} // namespace mlir::mesh

#endif // MESHIR_DIALECT_MESH_ENCODINGS_H
