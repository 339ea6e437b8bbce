#include "lib/Partition/Passes.h"
#include "lib/Pipelines/Passes.h"
#include "lib/Propagation/Passes.h"
#include "lib/Raise/Passes.h"
#include "lib/Simplify/Passes.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

namespace mlir::mesh {
#define GEN_PASS_DEF_SPMDPASS
#include "lib/Pipelines/Passes.h.inc"
} // namespace mlir::mesh

using namespace mlir;
using namespace mlir::mesh;

void mesh::buildSpmdPipeline(OpPassManager &pipeline,
                             const SpmdPassOptions &options) {
  pipeline.addPass(createKeepAsWrittenPass());
  pipeline.addPass(createRaisePass());
  pipeline.addPass(createPropagatePass({options.implicitCollectives}));
  pipeline.addPass(createPartitionPass({options.implicitCollectives}));
  pipeline.addPass(createSimplifyPass({/*combine=*/true}));
}

namespace {

struct SpmdPipelineOptions : PassPipelineOptions<SpmdPipelineOptions> {
  Option<bool> implicitCollectives{
      *this, "implicit-collectives", llvm::cl::init(true),
      llvm::cl::desc(
          "If false, a collective that no `mesh.shard` asks for is an error")};
};

/// The pipeline as one pass, for `createSpmdPass`.
struct SpmdPass final : mesh::impl::SpmdPassBase<SpmdPass> {
  using Base::Base;

  OpPassManager getPipeline() const {
    OpPassManager pipeline(ModuleOp::getOperationName());
    buildSpmdPipeline(pipeline, {implicitCollectives});
    return pipeline;
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    getPipeline().getDependentDialects(registry);
  }

  void runOnOperation() override {
    OpPassManager pipeline = getPipeline();
    if (failed(runPipeline(pipeline, getOperation())))
      signalPassFailure();
  }
};

} // namespace

void mesh::registerSpmdPass() {
  static const PassPipelineRegistration<SpmdPipelineOptions> registration(
      SpmdPass::getArgumentName(), SpmdPass().getDescription(),
      [](OpPassManager &pipeline, const SpmdPipelineOptions &options) {
        buildSpmdPipeline(pipeline, {options.implicitCollectives});
      });
}
