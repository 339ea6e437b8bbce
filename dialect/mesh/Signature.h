// What the attributes of a function's arguments and results say.

#ifndef MESHIR_DIALECT_MESH_SIGNATURE_H
#define MESHIR_DIALECT_MESH_SIGNATURE_H

#include "dialect/mesh/MeshAttributes.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::mesh {

/// On an argument that stands for a constant: its elements.
inline constexpr StringLiteral kConstantAttrName = "mesh.constant";

/// Returns the sharding of each argument and then of each result, or null.
SmallVector<MeshShardingAttr> getShardings(FunctionOpInterface function);

bool hasShardings(FunctionOpInterface function);

} // namespace mlir::mesh

#endif // MESHIR_DIALECT_MESH_SIGNATURE_H
