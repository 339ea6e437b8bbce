#include "dialect/mesh/MeshOps.h"
#include "dialect/mesh/PerDevice.h"
#include "lib/Partition/Passes.h"
#include "lib/Pipelines/Passes.h"
#include "lib/Propagation/Passes.h"
#include "lib/Simplify/Passes.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include <deque>

namespace mlir::mesh {
#define GEN_PASS_DEF_SPMDPASS
#include "lib/Pipelines/Passes.h.inc"
} // namespace mlir::mesh

using namespace mlir;
using namespace mlir::mesh;

/// Functions by module and name, since partitioning may erase some.
using FunctionNames = DenseSet<std::pair<Operation *, StringAttr>>;

static FunctionNames findPerDeviceFunctions(ModuleOp root) {
  FunctionNames names;
  root.walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto module = dyn_cast<ModuleOp>(op);
    if (!module)
      return WalkResult::skip();
    PerDeviceFunctions perDevice(module);
    for (auto function : module.getOps<FunctionOpInterface>())
      if (perDevice.contains(function))
        names.insert({module, function.getNameAttr()});
    return WalkResult::advance();
  });
  return names;
}

/// Folds mesh sizes and arithmetic on scalars, which may be trip counts. A
/// process index stays, as it may be all that makes the function per-device.
static void foldScalars(FunctionOpInterface function,
                        const FrozenRewritePatternSet &patterns) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (op->getNumRegions() == 0 &&
        !isa<ProcessLinearIndexOp, ProcessMultiIndexOp>(op) &&
        op->getNumResults() != 0 && isMemoryEffectFree(op) &&
        llvm::none_of(op->getOperandTypes(), llvm::IsaPred<ShapedType>) &&
        llvm::none_of(op->getResultTypes(), llvm::IsaPred<ShapedType>))
      ops.push_back(op);
  });
  GreedyRewriteConfig config;
  config.setScope(&function.getFunctionBody())
      .setStrictness(GreedyRewriteStrictness::ExistingAndNewOps);
  (void)applyOpPatternsGreedily(ops, patterns, config);
}

namespace {

struct SpmdPass final : mesh::impl::SpmdPassBase<SpmdPass> {
  using Base::Base;

  void addPartitioning(OpPassManager &steps) const {
    steps.addPass(createPropagatePass({implicitCollectives}));
    steps.addPass(createPartitionPass({implicitCollectives}));
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    OpPassManager steps(ModuleOp::getOperationName());
    addPartitioning(steps);
    steps.addPass(createSimplifyPass());
    steps.getDependentDialects(registry);
  }

  void runOnOperation() override {
    FunctionNames given = findPerDeviceFunctions(getOperation());
    auto steps = PassManager::on<ModuleOp>(&getContext());
    steps.enableVerifier(false);
    addPartitioning(steps);
    if (failed(steps.run(getOperation())) || failed(simplifyAllBut(given)))
      signalPassFailure();
  }

  /// The simplifier sees the functions in `kept` as declarations.
  LogicalResult simplifyAllBut(const FunctionNames &kept) {
    SmallVector<FunctionOpInterface> functions;
    std::deque<Region> bodies;
    getOperation().walk<WalkOrder::PreOrder>([&](FunctionOpInterface function) {
      if (kept.contains({function->getParentOp(), function.getNameAttr()})) {
        functions.push_back(function);
        bodies.emplace_back().takeBody(function.getFunctionBody());
      }
      return WalkResult::skip();
    });
    auto step = PassManager::on<ModuleOp>(&getContext());
    step.enableVerifier(false);
    step.addPass(createSimplifyPass());
    LogicalResult result = step.run(getOperation());

    RewritePatternSet patterns(&getContext());
    if (auto *dialect = getContext().getLoadedDialect<MeshDialect>())
      dialect->getCanonicalizationPatterns(patterns);
    FrozenRewritePatternSet queries(std::move(patterns));
    for (auto [function, body] : llvm::zip_equal(functions, bodies)) {
      function.getFunctionBody().takeBody(body);
      foldScalars(function, queries);
    }
    return result;
  }
};

} // namespace
