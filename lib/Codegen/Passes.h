#ifndef MESHIR_LIB_CODEGEN_PASSES_H
#define MESHIR_LIB_CODEGEN_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::mesh {

/// Adds the dialects and interface models that lowering needs.
void registerCodegenDialects(DialectRegistry &registry);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "lib/Codegen/Passes.h.inc"

} // namespace mlir::mesh

#endif // MESHIR_LIB_CODEGEN_PASSES_H
