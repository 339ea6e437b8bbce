#ifndef MESHIR_LIB_RESHARD_IDENTITY_H
#define MESHIR_LIB_RESHARD_IDENTITY_H

#include "dialect/mesh/MeshAttributes.h"
#include "mlir/IR/BuiltinAttributeInterfaces.h"

namespace mlir::mesh {

/// The element that changes no reduction of `kind`, or null if there is none.
TypedAttr getIdentity(Partial kind, Type elementType);

} // namespace mlir::mesh

#endif // MESHIR_LIB_RESHARD_IDENTITY_H
