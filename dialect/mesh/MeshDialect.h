#include "mlir/IR/Dialect.h"

#include "dialect/mesh/MeshDialect.h.inc"
