#include "lib/Graph/Unheeded.h"
#include "lib/Propagation/CalleeCopies.h"
#include "lib/Propagation/Passes.h"
#include "lib/Propagation/Search.h"
#include "lib/Rules/FactorRule.h"

namespace mlir::mesh {
#define GEN_PASS_DEF_PROPAGATEPASS
#include "lib/Propagation/Passes.h.inc"
} // namespace mlir::mesh

using namespace mlir;
using namespace mlir::mesh;

namespace {

/// Writes the layouts of a graph into the IR.
class Annotator {
public:
  explicit Annotator(MeshContext &mesh)
      : mesh(mesh), builder(mesh.getCluster().getContext()) {}

  void annotate(const Tensor &tensor) {
    builder.setInsertionPointAfterValue(tensor.value);
    const Layout *layout = tensor.getLayout();
    // A constant is made anew for each use, and its first speaks for it.
    if (tensor.producer->kind == Node::Constant && !tensor.uses.empty())
      layout = mesh.getWithoutPartial(tensor.uses.front()->getLayout());
    Value value = tensor.producer->kind == Node::Constraint
                      ? tensor.value
                      : create(tensor.value, layout, /*forUsers=*/false);
    annotateUses(tensor, value, layout);
  }

private:
  void annotateUses(const Tensor &tensor, Value value, const Layout *layout) {
    llvm::SmallDenseMap<const Layout *, Value> annotated{{layout, value}};
    for (Use *use : tensor.uses) {
      const Layout *needed = use->isFree() ? layout : use->getLayout();
      auto [entry, isNew] = annotated.try_emplace(needed);
      if (isNew)
        entry->second = create(value, needed, /*forUsers=*/true);
      if (use->user->kind == Node::Hub)
        annotateUses(*use->user->outputs.front(), entry->second, needed);
      else
        use->operand->set(entry->second);
    }
  }

  Value create(Value value, const Layout *layout, bool forUsers) {
    MeshShardingAttr &sharding = shardings[layout];
    if (!sharding)
      sharding = layout->getAttr(
          FlatSymbolRefAttr::get(mesh.getCluster().getSymNameAttr()));
    auto op =
        ShardOp::create(builder, value.getLoc(), value, sharding, forUsers);
    op->setAttr(kInferredAttrName, builder.getUnitAttr());
    return op.getResult();
  }

  MeshContext &mesh;
  OpBuilder builder;
  DenseMap<const Layout *, MeshShardingAttr> shardings;
};

struct PropagatePass final : mesh::impl::PropagatePassBase<PropagatePass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registerFactorRules(registry);
  }

  void runOnOperation() override {
    if (failed(reportUnheededAnnotations(getOperation())) ||
        failed(forEachScope(
            getOperation(), [&](Scope &scope, SymbolTable &symbols) {
              return scope.cluster ? propagate(scope, symbols) : success();
            })))
      signalPassFailure();
  }

  LogicalResult propagate(Scope &scope, SymbolTable &symbols) {
    for (FunctionOpInterface function : scope.functions)
      function->walk([](ShardOp op) {
        if (!op->hasAttr(kInferredAttrName))
          return;
        op.getResult().replaceAllUsesWith(op->getOperand(0));
        op.erase();
      });

    CalleeCopies copies(scope, symbols);
    MeshContext mesh(scope.cluster, symbols);
    std::unique_ptr<Graph> graph =
        buildGraph(scope, mesh, Objective(implicitCollectives));
    if (!graph)
      return failure();
    chooseLocally(*graph);
    improveGlobally(*graph);

    Annotator annotator(mesh);
    for (const Tensor &tensor : graph->tensors)
      if (tensor.value)
        annotator.annotate(tensor);
    copies.mergeEqual();
    return success();
  }
};

} // namespace
