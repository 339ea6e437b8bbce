#include "lib/Pipelines/Pipelines.h"

#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

void mesh::buildSpmdPipeline(OpPassManager &pm, const SpmdOptions &) {
  (void)parsePassPipeline("mesh-propagate,mesh-partition,mesh-simplify", pm);
}

void mesh::buildCompilePipeline(OpPassManager &pm) {
  (void)parsePassPipeline("mesh-collapse-matmul,mesh-to-llvm", pm);
}
