#include "lib/Cost/ProgramCost.h"

#include "lib/Cost/Memory.h"
#include "lib/Cost/Traffic.h"
#include "lib/Rules/FactorRule.h"
#include "mlir/Analysis/CallGraph.h"
#include "llvm/ADT/SCCIterator.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::mesh;
using llvm::SaturatingAdd;
using llvm::SaturatingMultiply;

static Trips multiply(Trips a, Trips b) {
  if (a == 0u || b == 0u)
    return 0;
  return a && b ? Trips(SaturatingMultiply(*a, *b)) : std::nullopt;
}

namespace {
struct Execution {
  Operation *op;
  /// In one run of its function.
  Trips trips;
  Region *callee;
};

struct FunctionSummary {
  std::vector<Execution> executions;
  /// Without the arguments, which belong to the caller.
  uint64_t peakBytes = 0;
  /// In one run of the entry.
  Trips runs = 0;
};

/// Visits each function once, so that shared callees cost no extra time.
class CostAnalysis {
public:
  FailureOr<Cost> run(FunctionOpInterface entry);

private:
  Region *getCallee(Operation *op);
  void addExecutions(Region &region, Trips trips,
                     std::vector<Execution> &executions);
  void summarize(Region &entry);
  LogicalResult charge(Operation *op, Trips trips);

  SymbolTableCollection symbols;
  DenseMap<Region *, FunctionSummary> summaries;
  Cost cost;
};
} // namespace

Region *CostAnalysis::getCallee(Operation *op) {
  auto call = dyn_cast<CallOpInterface>(op);
  auto callable = dyn_cast_or_null<CallableOpInterface>(
      call ? call.resolveCallableInTable(&symbols) : nullptr);
  return callable ? callable.getCallableRegion() : nullptr;
}

void CostAnalysis::addExecutions(Region &region, Trips trips,
                                 std::vector<Execution> &executions) {
  trips = multiply(trips, getTrips(region));
  for (Operation &op : region.getOps()) {
    executions.push_back({&op, trips, getCallee(&op)});
    for (Region &nested : op.getRegions())
      addExecutions(nested, trips, executions);
  }
}

void CostAnalysis::summarize(Region &entry) {
  const CallGraph graph(entry.getParentOp()->getParentOp());
  DenseSet<Value> donated =
      findDonatedValues(cast<FunctionOpInterface>(entry.getParentOp()));
  std::vector<Region *> calleesFirst;
  using Iterator = llvm::scc_iterator<CallGraphNode *,
                                      llvm::GraphTraits<const CallGraphNode *>>;
  for (auto scc = Iterator::begin(graph.lookupNode(&entry)); !scc.isAtEnd();
       ++scc) {
    for (const CallGraphNode *node : *scc) {
      if (node->isExternal())
        continue;
      Region *body = calleesFirst.emplace_back(node->getCallableRegion());
      FunctionSummary summary;
      addExecutions(*body, 1, summary.executions);
      summary.peakBytes = getPeakBytes(*body, donated, [&](Operation *op) {
        auto callee = summaries.find(getCallee(op));
        return callee == summaries.end() ? 0 : callee->second.peakBytes;
      });
      summary.runs = scc.hasCycle() ? std::nullopt : Trips(body == &entry);
      summaries[body] = std::move(summary);
    }
  }

  for (Region *body : llvm::reverse(calleesFirst)) {
    const FunctionSummary &caller = summaries.at(body);
    for (const Execution &execution : caller.executions) {
      if (!execution.callee)
        continue;
      Trips &runs = summaries.find(execution.callee)->second.runs;
      Trips more = multiply(caller.runs, execution.trips);
      runs = runs && more ? Trips(SaturatingAdd(*runs, *more)) : std::nullopt;
    }
  }
}

static LogicalResult requireStatic(Type type, Location loc) {
  auto tensor = dyn_cast<TensorType>(type);
  if (!tensor || tensor.hasStaticShape())
    return success();
  return emitError(loc, "cannot count the bytes of ")
         << type << "; give it a static shape";
}

LogicalResult CostAnalysis::charge(Operation *op, Trips trips) {
  auto addTo = [&](uint64_t &total, uint64_t once) {
    uint64_t all = SaturatingMultiply(once, trips.value_or(1));
    total = SaturatingAdd(total, all);
    return all;
  };
  if (auto described = dyn_cast<FactorRuleOpInterface>(op)) {
    Work work = described.estimateWork();
    addTo(cost.flops, work.contractionFlops);
    addTo(cost.otherFlops, work.otherFlops);
  }

  if (!communicates(op))
    return success();
  auto collective = cast<CollectiveOpInterface>(op);
  auto cluster =
      symbols.lookupNearestSymbolFrom<ClusterOp>(op, collective.getMeshAttr());
  if (failed(requireStaticShape(cluster, op)) ||
      failed(requireStatic(op->getOperand(0).getType(), op->getLoc())))
    return failure();
  int64_t devices = cluster.getGroupSize(collective.getMeshAxes());
  cost.collectives.push_back(
      {op, trips, addTo(cost.bytes, getTraffic(collective, devices))});
  return success();
}

FailureOr<Cost> CostAnalysis::run(FunctionOpInterface entry) {
  if (entry.isExternal())
    return entry.emitError("cannot tell the cost of a function with no body");
  Region *body = &entry.getFunctionBody();
  summarize(*body);

  cost.peakBytes = summaries.at(body).peakBytes;
  for (BlockArgument argument : body->getArguments()) {
    if (failed(requireStatic(argument.getType(), argument.getLoc())))
      return failure();
    cost.peakBytes =
        SaturatingAdd(cost.peakBytes, getTensorBytes(argument.getType()));
  }

  DenseSet<Region *> entered{body};
  SmallVector<std::pair<const FunctionSummary *, size_t>> stack{
      {&summaries.at(body), 0}};
  while (!stack.empty()) {
    auto &[summary, next] = stack.back();
    if (next == summary->executions.size()) {
      stack.pop_back();
      continue;
    }
    const Execution &execution = summary->executions[next++];
    if (failed(charge(execution.op, multiply(summary->runs, execution.trips))))
      return failure();
    if (execution.callee && entered.insert(execution.callee).second)
      stack.push_back({&summaries.at(execution.callee), 0});
  }

  if (llvm::is_contained(
          {cost.bytes, cost.flops, cost.otherFlops, cost.peakBytes},
          std::numeric_limits<uint64_t>::max()))
    return entry.emitError("the cost of this function overflows the limit of "
                           "64 bits");
  return std::move(cost);
}

FailureOr<Cost> mesh::getCost(FunctionOpInterface entry) {
  return CostAnalysis().run(entry);
}
