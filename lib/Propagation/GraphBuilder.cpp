#include "lib/Propagation/GraphBuilder.h"

#include "dialect/mesh/Checks.h"
#include "lib/Propagation/CarrierRules.h"
#include "lib/Reshard/Identity.h"
#include "lib/Rules/Rules.h"

using namespace mlir;
using namespace mlir::mesh;

static constexpr AxisSet kAllAxes = ~AxisSet(0);

//===----------------------------------------------------------------------===//
// Edges
//===----------------------------------------------------------------------===//

void GraphBuilder::use(Node *node, unsigned port, OpOperand &operand) {
  Source source = sources.at(operand.get());
  schedule.insert(source.tensor->producer);
  Use *use = graph.addInput(node, port, &operand, source.tensor);
  use->hint = source.hint ? source.hint : source.tensor->hint;
  use->via = source.via;
  if (node->kind == Node::Carrier)
    schedule.insert(node);
}

void GraphBuilder::define(Node *node, unsigned port, Value value, Site site) {
  auto type = cast<RankedTensorType>(value.getType());
  hasFailed |=
      failed(verifyTensorLimits(node->op, type)) ||
      failed(verifyTensorSize(node->op, type, mesh.getNumDevices() - 1));
  sources[value] = {
      graph.addOutput(node, port, value, site.manualAxes, site.trips)};
}

void GraphBuilder::defineCarried(ValueRange values, Site site) {
  for (Value value : values)
    if (Node *carrier = carriersTo.lookup(value))
      define(carrier, 1, value, site);
}

Node *GraphBuilder::addCarrier(Operation *op, Type type, Site site) {
  return graph.addNode(
      Node::Carrier, op,
      getIdentityRule(cast<RankedTensorType>(type), /*keepsPending=*/true),
      site.manualAxes, site.trips);
}

/// Returns nothing if the working mesh cannot express the sharding.
std::optional<Layout> GraphBuilder::getLayout(Location loc,
                                              MeshShardingAttr sharding,
                                              RankedTensorType type) {
  Layout given = Layout::get(sharding, type.getRank());
  if (!given.partial.empty() &&
      !getIdentity(given.kind, type.getElementType())) {
    fail(loc) << "cannot partition a pending `" << stringifyPartial(given.kind)
              << "` of " << type.getElementType()
              << "; name a reduction that is defined for it, such as `sum`";
    return std::nullopt;
  }
  auto cluster =
      mesh.getSymbols().lookup<ClusterOp>(sharding.getCluster().getAttr());
  for (auto [dim, axes] : llvm::enumerate(given.split)) {
    if (type.isDynamicDim(dim) && llvm::any_of(axes, [&](int16_t axis) {
          return cluster.getShape()[axis] > 1;
        })) {
      fail(loc) << "cannot split dynamic dimension " << dim << " of " << type
                << "; give it a static size, or leave it whole";
      return std::nullopt;
    }
  }
  return mesh.translate(sharding, type.getRank());
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

void GraphBuilder::visitAnnotation(ShardOp op, Site site) {
  auto type = cast<RankedTensorType>(op.getResult().getType());
  std::optional<Layout> layout = getLayout(op.getLoc(), op.getShard(), type);
  if (!layout)
    layout = Layout::replicated(type.getRank());
  for (AxisList &axes : llvm::concat<AxisList>(
           layout->split, MutableArrayRef<AxisList>(layout->partial)))
    removeAxes(axes, site.manualAxes);

  if (!isInferred(op)) {
    Node *node =
        graph.addNode(Node::Constraint, op, getPinnedRule(type, *layout),
                      site.manualAxes, site.trips);
    use(node, 0, op->getOpOperand(0));
    schedule.insert(node);
    return define(node, 1, op.getResult(), site);
  }

  Source source = sources.at(op->getOperand(0));
  const Layout *hint = mesh.unique(*layout);
  if (op.getAnnotateForUsers())
    source.via = std::exchange(source.hint, hint);
  else
    source.tensor->hint = hint;
  sources[op.getResult()] = source;
}

/// Whether `op` makes each element of its one result on its own, from a few
/// other such ops at most.
bool GraphBuilder::isCheapConstant(Operation *op, const FactorRule &rule) {
  constexpr unsigned kMaxOps = 8;
  if (op->getNumResults() != 1 || rule.results.size() != 1 ||
      isa<FactorRuleOpInterface>(op) || !isPure(op) ||
      isa<MeshDialect>(op->getDialect()))
    return false;
  auto isPlain = [&](const DimMap &dim) {
    return dim.factors.size() == 1 && dim.scale == 1 && dim.offset == 0 &&
           dim.order == Order::Ascending;
  };
  if (rule.factors.size() != rule.results[0].dims.size() ||
      !llvm::all_of(rule.factors, [](const Factor &factor) {
        return factor.kind == Factor::Parallel || factor.size <= 0;
      }))
    return false;
  for (unsigned port : llvm::seq(rule.getNumPorts()))
    if (!llvm::all_of(rule.getPort(port).dims, isPlain))
      return false;

  unsigned size = 1;
  for (OpOperand *operand : getTensorUses(op)) {
    Node *producer = sources.at(operand->get()).tensor->producer;
    if (producer->kind != Node::Constant)
      return false;
    size += constantSizes.at(producer->op);
  }
  constantSizes[op] = size;
  return size <= kMaxOps;
}

Node *GraphBuilder::visitCompute(Operation *op, FactorRule rule, Site site) {
  Node::Kind kind = isCheapConstant(op, rule) ? Node::Constant : Node::Compute;
  Node *node =
      graph.addNode(kind, op, std::move(rule), site.manualAxes, site.trips);
  unsigned port = 0;
  for (OpOperand *operand : getTensorUses(op))
    use(node, port++, *operand);
  schedule.insert(node);
  for (Value result : op->getResults())
    if (isa<RankedTensorType>(result.getType()))
      define(node, port++, result, site);

  // Each device runs whatever is nested on its own.
  op->walk([&](Operation *nested) {
    if (auto call = dyn_cast<CallOpInterface>(nested))
      if (FunctionOpInterface callee = getGlobalCallee(call))
        noteCall(callee, {kAllAxes, site.trips});
    if (isa<ManualOp>(nested))
      fail(nested->getLoc()) << "cannot partition a manual region inside '"
                             << op->getName() << "'";
  });
  return node;
}

void GraphBuilder::visitOpaque(Operation *op, Site site) {
  FactorRule rule = getWholeRule(op);
  bool hasTensors = rule.getNumPorts() != 0;
  if (!hasTensors && op->getNumRegions() == 0)
    return;
  auto call = dyn_cast<CallOpInterface>(op);
  FunctionOpInterface callee =
      call ? getCallee(call, mesh.getSymbols()) : nullptr;
  // Where every axis is manual, the op already is one device's.
  bool isRepeated = hasTensors && mesh.hasFreeAxis(site.manualAxes);
  Operation *culprit = !call                            ? findVisibleEffect(op)
                       : callee && !callee.isExternal() ? nullptr
                                                        : op;
  if (isRepeated && culprit) {
    InFlightDiagnostic diag = fail(culprit->getLoc());
    diag << "cannot partition '" << culprit->getName() << "': it "
         << (culprit == op ? "has no sharding rule and " : "")
         << "may have effects, which every device would repeat";
    if (culprit != op)
      diag.attachNote(op->getLoc()) << "in this '" << op->getName() << "'";
    return;
  }
  visitCompute(op, std::move(rule), site)->isOpaque = isRepeated && !call;
}

void GraphBuilder::visit(Operation *op, Site site) {
  if (auto shard = dyn_cast<ShardOp>(op))
    return visitAnnotation(shard, site);
  if (auto manual = dyn_cast<ManualOp>(op))
    return visitManual(manual, site);
  if (op->hasTrait<OpTrait::IsTerminator>())
    return visitTerminator(op);
  if (auto call = dyn_cast<CallOpInterface>(op))
    if (FunctionOpInterface callee = getGlobalCallee(call))
      return visitCall(call, callee, site);
  if (std::optional<FactorRule> rule = rules.get(op)) {
    if (rule->getNumPorts() != 0)
      visitCompute(op, std::move(*rule), site);
    return;
  }
  if (auto branch = dyn_cast<RegionBranchOpInterface>(op))
    if (std::optional<SmallVector<Flow>> flows = getFlows(branch))
      return visitFlows(op, *flows, site);
  visitOpaque(op, site);
}

LogicalResult GraphBuilder::build() {
  for (FunctionOpInterface function : scope.functions) {
    calls[function] = 0;
    function->walk([&](CallOpInterface call) {
      called.insert(getCallee(call, mesh.getSymbols()));
    });
  }
  for (FunctionOpInterface function : scope.functions) {
    visit(function);
    if (hasFailed)
      return failure();
  }
  for (Node &node : graph.nodes)
    schedule.insert(&node);
  graph.schedule = schedule.takeVector();
  return success();
}

std::unique_ptr<Graph> mesh::buildGraph(const Scope &scope, WorkingMesh &mesh) {
  DenseMap<Operation *, AxisSet> calledUnder;
  for (Operation *function : scope.calledPerDevice)
    calledUnder[function] = kAllAxes;
  while (true) {
    auto graph = std::make_unique<Graph>(mesh);
    GraphBuilder builder(scope, *graph, calledUnder);
    if (failed(builder.build()))
      return nullptr;
    if (!builder.isStale) {
      graph->findWorkAxes();
      return graph;
    }
  }
}
