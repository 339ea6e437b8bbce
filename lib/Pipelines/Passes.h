#ifndef MESHIR_LIB_PIPELINES_PASSES_H
#define MESHIR_LIB_PIPELINES_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::mesh {

#define GEN_PASS_DECL
#include "lib/Pipelines/Passes.h.inc"

/// Adds the steps of `--mesh-spmd` to a pipeline on modules.
void buildSpmdPipeline(OpPassManager &pipeline,
                       const SpmdPassOptions &options = {});

/// Registers `--mesh-spmd`, as a pipeline.
void registerSpmdPass();

} // namespace mlir::mesh

#endif // MESHIR_LIB_PIPELINES_PASSES_H
