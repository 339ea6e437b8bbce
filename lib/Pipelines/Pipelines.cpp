#include "lib/Pipelines/Pipelines.h"

#include "lib/Partition/Passes.h"
#include "lib/Propagation/Passes.h"
#include "lib/Simplify/Passes.h"

using namespace mlir;

void mesh::buildSpmdPipeline(OpPassManager &pm, const SpmdOptions &options) {
  pm.addPass(createPropagatePass({options.implicitCollectives}));
  pm.addPass(createPartitionPass({options.implicitCollectives}));
  pm.addPass(createSimplifyPass());
}
