#include "lib/Partition/Passes.h"
#include "lib/Pipelines/Passes.h"
#include "lib/Propagation/Passes.h"
#include "lib/Simplify/Passes.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::mesh {
#define GEN_PASS_DEF_SPMDPASS
#include "lib/Pipelines/Passes.h.inc"
} // namespace mlir::mesh

using namespace mlir;
using namespace mlir::mesh;

namespace {

struct SpmdPass final : mesh::impl::SpmdPassBase<SpmdPass> {
  using Base::Base;

  void addSteps(OpPassManager &steps) const {
    steps.addPass(createPropagatePass({implicitCollectives}));
    steps.addPass(createPartitionPass({implicitCollectives}));
    steps.addPass(createSimplifyPass());
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    OpPassManager steps(ModuleOp::getOperationName());
    addSteps(steps);
    steps.getDependentDialects(registry);
  }

  void runOnOperation() override {
    auto steps = PassManager::on<ModuleOp>(&getContext());
    steps.enableVerifier(false);
    addSteps(steps);
    if (failed(steps.run(getOperation())))
      signalPassFailure();
  }
};

} // namespace
