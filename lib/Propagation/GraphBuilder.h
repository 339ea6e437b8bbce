// Turns the functions of a scope into a graph.

#ifndef MESHIR_LIB_PROPAGATION_GRAPHBUILDER_H
#define MESHIR_LIB_PROPAGATION_GRAPHBUILDER_H

#include "lib/Propagation/Flows.h"
#include "lib/Propagation/Graph.h"
#include "lib/Rules/Rules.h"

namespace mlir::mesh {

inline bool isInferred(ShardOp op) { return op->hasAttr(kInferredAttrName); }

/// Where an op runs.
struct Site {
  /// Saturates, so that costs stay finite.
  Site repeated(double times) const {
    return {manualAxes, std::min(trips * times, 1e12)};
  }

  AxisSet manualAxes;
  double trips;
};

class GraphBuilder {
public:
  /// `calledUnder` has, for each function, the axes that are manual at any call
  /// of it. The builder adds those that it finds.
  GraphBuilder(const Scope &scope, Graph &graph,
               DenseMap<Operation *, AxisSet> &calledUnder)
      : scope(scope), graph(graph), mesh(graph.mesh), calledUnder(calledUnder) {
  }

  LogicalResult build();

  /// Whether a function was built before all its manual axes were known.
  bool isStale = false;

private:
  /// A tensor, and what the inferred annotations on the way to a use suggest.
  struct Source {
    Tensor *tensor;
    const Layout *hint = nullptr, *via = nullptr;
  };

  void visit(FunctionOpInterface function);
  void visit(Region &region, Site site);
  void visit(Operation *op, Site site);
  void visitAnnotation(ShardOp op, Site site);
  void visitTerminator(Operation *op);
  void visitManual(ManualOp op, Site site);
  void visitCall(CallOpInterface call, FunctionOpInterface callee, Site site);
  void visitFlows(Operation *op, ArrayRef<Flow> flows, Site site);
  Node *visitCompute(Operation *op, FactorRule rule, Site site);
  void visitOpaque(Operation *op, Site site);

  Signature getSignature(FunctionOpInterface function);
  Slot makeSlot(FunctionOpInterface function, Type type,
                MeshShardingAttr declared, ShardOp annotation);
  Node *makeManualBoundary(ManualOp op, Value outer, Value inner,
                           Attribute sharding, AxisSet axes, Site site,
                           bool isEntry);
  Node *addCarrier(Operation *op, Type type, Site site);
  std::optional<Layout> getLayout(Location loc, MeshShardingAttr sharding,
                                  RankedTensorType type);
  FunctionOpInterface getGlobalCallee(CallOpInterface call) const;
  void noteCall(FunctionOpInterface callee, Site site);
  bool isCheapConstant(Operation *op, const FactorRule &rule);

  void use(Node *node, unsigned port, OpOperand &operand);
  void define(Node *node, unsigned port, Value value, Site site);
  void defineCarried(ValueRange values, Site site);
  InFlightDiagnostic fail(Location loc) {
    hasFailed = true;
    return emitError(loc);
  }

  const Scope &scope;
  Graph &graph;
  WorkingMesh &mesh;
  DenseMap<Operation *, AxisSet> &calledUnder;
  /// Has an entry for each function of the scope.
  DenseMap<Operation *, double> calls;
  DenseSet<Operation *> called;
  DenseMap<Value, Source> sources;
  DenseMap<Value, Node *> carriersTo;
  DenseMap<OpOperand *, Node *> carriersFrom;
  /// How many ops each constant is made by.
  DenseMap<Operation *, unsigned> constantSizes;
  SetVector<Node *, std::vector<Node *>> schedule;
  bool hasFailed = false;
  RuleCache rules;
};

} // namespace mlir::mesh

#endif // MESHIR_LIB_PROPAGATION_GRAPHBUILDER_H
