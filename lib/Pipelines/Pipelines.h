#ifndef MESHIR_LIB_PIPELINES_PIPELINES_H
#define MESHIR_LIB_PIPELINES_PIPELINES_H

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

namespace mlir::mesh {

struct SpmdOptions : PassPipelineOptions<SpmdOptions> {
  Option<bool> implicitCollectives{
      *this, "implicit-collectives",
      llvm::cl::desc("Allow collectives that no constraint asks for"),
      llvm::cl::init(true)};
};

/// Adds `--mesh-spmd`: from global functions to per-device functions.
void buildSpmdPipeline(OpPassManager &pm, const SpmdOptions &options);

} // namespace mlir::mesh

#endif // MESHIR_LIB_PIPELINES_PIPELINES_H
