#ifndef MESHIR_DIALECT_MESH_MESHATTRIBUTES_H
#define MESHIR_DIALECT_MESH_MESHATTRIBUTES_H

#include "dialect/mesh/MeshDialect.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TensorEncoding.h"

#include "dialect/mesh/MeshEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialect/mesh/MeshAttributes.h.inc"

namespace mlir::mesh {

using EmitErrorFn = function_ref<InFlightDiagnostic()>;

/// Checks that `reduction` is defined on elements of this type.
LogicalResult verifyReduction(Partial reduction, Type element,
                              EmitErrorFn emitError);

} // namespace mlir::mesh

#endif // MESHIR_DIALECT_MESH_MESHATTRIBUTES_H
