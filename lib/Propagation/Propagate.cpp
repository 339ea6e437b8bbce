#include "lib/Graph/Unheeded.h"
#include "lib/Propagation/CalleeCopies.h"
#include "lib/Propagation/Passes.h"
#include "lib/Propagation/Search.h"
#include "lib/Propagation/SubAxes.h"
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

/// Declares the layouts that `graph` chose for the arguments and results of
/// entries. Callers see those, and can name only whole axes.
class PinnedSignatures {
public:
  explicit PinnedSignatures(Graph &graph) {
    auto name =
        FlatSymbolRefAttr::get(graph.mesh.getCluster().getSymNameAttr());
    auto getChosen = [&](const Slot &slot) -> MeshShardingAttr {
      if (!slot.carrier || slot.declared)
        return nullptr;
      return slot.carrier->strategy->layouts[0]->getAttr(name);
    };
    for (auto &[function, signature] : graph.signatures) {
      if (function.isPrivate())
        continue;
      saved.push_back(
          {function, function.getArgAttrsAttr(), function.getResAttrsAttr()});
      for (auto [index, slot] : llvm::enumerate(signature.arguments))
        if (MeshShardingAttr chosen = getChosen(slot))
          function.setArgAttr(index, kShardingAttrName, chosen);
      for (auto [index, slot] : llvm::enumerate(signature.results))
        if (MeshShardingAttr chosen = getChosen(slot))
          function.setResultAttr(index, kShardingAttrName, chosen);
    }
  }

  void undo() {
    for (auto &[function, arguments, results] : saved) {
      arguments ? function.setArgAttrsAttr(arguments)
                : (void)function.removeArgAttrsAttr();
      results ? function.setResAttrsAttr(results)
              : (void)function.removeResAttrsAttr();
    }
  }

private:
  SmallVector<std::tuple<FunctionOpInterface, ArrayAttr, ArrayAttr>> saved;
};

struct Solution {
  std::unique_ptr<MeshContext> mesh;
  /// Null after an error.
  std::unique_ptr<Graph> graph = nullptr;
  double cost = 0;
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
    ClusterOp cluster =
        scope.declaredCluster ? scope.declaredCluster : scope.cluster;
    Solution best =
        solve(scope, std::make_unique<MeshContext>(cluster, symbols));
    if (!best.graph)
      return failure();
    trySubAxes(scope, best);

    Annotator annotator(*best.mesh);
    for (const Tensor &tensor : best.graph->tensors)
      if (tensor.value)
        annotator.annotate(tensor);
    copies.mergeEqual();
    return success();
  }

  Solution solve(const Scope &scope, std::unique_ptr<MeshContext> mesh) {
    Solution solution{std::move(mesh)};
    solution.graph =
        buildGraph(scope, *solution.mesh, Objective(implicitCollectives));
    if (solution.graph) {
      chooseLocally(*solution.graph);
      solution.cost = improveGlobally(*solution.graph);
    }
    return solution;
  }

  /// Searches again on a mesh with factored axes, where that may help.
  void trySubAxes(const Scope &scope, Solution &best) {
    // Less than a byte is only the breaking of ties.
    constexpr double kLeastGain = 1;
    std::optional<Factoring> factoring = findSubAxes(*best.graph);
    if (!factoring || best.cost < kLeastGain || !scope.declaredCluster)
      return;
    ClusterOp declared = best.mesh->getCluster();
    SymbolTable &symbols = best.mesh->getSymbols();
    Operation *next = declared->getNextNode();
    ClusterOp finer = FactoredMeshes(declared, symbols).get(*factoring);
    PinnedSignatures pinned(*best.graph);
    Solution other =
        solve(scope, std::make_unique<MeshContext>(finer, symbols, declared));
    if (other.graph && other.cost + kLeastGain <= best.cost) {
      std::swap(best, other);
      return;
    }
    pinned.undo();
    if (declared->getNextNode() != next)
      symbols.erase(finer);
  }
};

} // namespace
