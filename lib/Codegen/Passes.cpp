#include "lib/Codegen/Passes.h"
void mlir::mesh::registerCodegenDialects(DialectRegistry &) {}
