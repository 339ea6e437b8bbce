// Lowers the cost of a graph by moves that change many nodes at once.
//
// A mesh of high rank has too many strategies to list. So each round starts
// from the edges where data moves, spreads alternatives through the graph from
// there, and then picks the best combination of all that was found.

#include "lib/Propagation/Search.h"

#include "lib/Solver/PairwiseProblem.h"

using namespace mlir;
using namespace mlir::mesh;

/// Bounds the time. Most programs settle in two or three rounds.
static constexpr unsigned kMaxRounds = 12;
namespace {
/// How widely a round looks.
struct Reach {
  /// A node's room for candidates, by the end of each way to find them. An edge
  /// takes the square of it in time, and agreements must not crowd out moves.
  unsigned roomForAgreements, room;
  /// The round takes up one in so many disputes.
  unsigned numTurns;
};
} // namespace

static constexpr Reach kWide{16, 40, 1};
/// For when the disputes crowd each other's candidates out: they take turns.
static constexpr Reach kNarrow{6, 12, 6};

static bool isEdge(const Use &use) {
  return !use.isFree() && use.tensor->producer != use.user;
}

static double getCost(Graph &graph, const Use &use, const Layout *from,
                      const Layout *to) {
  RankedTensorType type = use.tensor->type;
  return use.tensor->trips *
             graph.getCost(type, from, to, use.user->kind == Node::Constraint) +
         graph.getMemoryCost(type, from, to);
}

namespace {

class SearchRound {
public:
  SearchRound(Graph &graph, Reach reach, unsigned turn = 0)
      : graph(graph), reach(reach), turn(turn), room(reach.roomForAgreements),
        candidates(graph.nodes.size()) {
    for (Node &node : graph.nodes)
      candidates[node.index] = {node.strategy};
  }

  /// Returns whether any strategy changed.
  bool run() {
    offerAgreements();
    spread();
    room = reach.room;
    offerMoves();
    spread();
    return pickBest();
  }

  bool wasCrowded() const {
    return llvm::any_of(candidates, [&](const auto &known) {
      return known.size() == reach.room;
    });
  }

private:
  void offer(Node *node, const Strategy *strategy);
  void offer(Node *node, unsigned port, const Layout *layout);
  void offerAgreements();
  void offerMoves();
  void offerMoves(Node *node, AxisSet disputed);
  void spread();
  PairwiseProblem::Matrix getMatrix(const Use &use);
  bool pickBest();

  Graph &graph;
  Reach reach;
  unsigned turn, room;
  /// For each node; the first is the strategy that it has.
  std::vector<SmallVector<const Strategy *, 1>> candidates;
  std::deque<std::pair<Node *, const Strategy *>> fresh;
  /// By everything that the costs of an edge depend on.
  DenseMap<SmallVector<uintptr_t>, PairwiseProblem::Matrix> matrices;
};

} // namespace

void SearchRound::offer(Node *node, const Strategy *strategy) {
  auto &known = candidates[node->index];
  if (known.size() >= room || llvm::is_contained(known, strategy))
    return;
  known.push_back(strategy);
  fresh.emplace_back(node, strategy);
}

/// Offers the strategies that come closest to `layout` at `port`.
void SearchRound::offer(Node *node, unsigned port, const Layout *layout) {
  if (candidates[node->index].size() >= room)
    return;
  offer(node, node->space->adapt(node->strategy, port, layout));
  if (!layout->partial.empty())
    offer(node, node->space->adapt(node->strategy, port,
                                   graph.mesh.getWithoutPartial(layout)));
}

/// Lets each end of an edge that moves data take the layout of the other.
void SearchRound::offerAgreements() {
  unsigned disputes = 0;
  for (Use &use : graph.uses) {
    const Layout *from = use.tensor->getLayout(), *to = use.getLayout();
    if (!isEdge(use) || from == to || disputes++ % reach.numTurns != turn)
      continue;
    offer(use.user, use.port, from);
    offer(use.tensor->producer, use.tensor->port, to);
  }
}

/// Offers each neighbour what would agree with a new candidate, nearest first.
void SearchRound::spread() {
  for (; !fresh.empty(); fresh.pop_front()) {
    auto [node, strategy] = fresh.front();
    auto isChanged = [node = node, strategy = strategy](unsigned port) {
      return strategy->layouts[port] != node->strategy->layouts[port];
    };
    for (Use *use : node->inputs)
      if (isEdge(*use) && isChanged(use->port))
        offer(use->tensor->producer, use->tensor->port,
              strategy->layouts[use->port]);
    for (Tensor *tensor : node->outputs)
      for (Use *use : tensor->uses)
        if (isEdge(*use) && isChanged(tensor->port))
          offer(use->user, use->port, strategy->layouts[tensor->port]);
  }
}

/// Returns the axes that the two layouts put in different places.
static AxisSet getDisputedAxes(const Layout &a, const Layout &b) {
  AxisSet disputed = toAxisSet(a.partial) ^ toAxisSet(b.partial);
  for (auto [left, right] : llvm::zip_equal(a.split, b.split))
    if (left != right)
      disputed |= toAxisSet(left) | toAxisSet(right);
  return disputed;
}

void SearchRound::offerMoves(Node *node, AxisSet disputed) {
  SmallVector<AxisList> groups;
  for (const AxisList &axes : node->strategy->axes)
    if (axes.size() > 1 && (toAxisSet(axes) & disputed))
      groups.push_back(axes);
  if (llvm::popcount(disputed) > 1)
    groups.push_back(toAxisList(disputed));
  for (int16_t axis : toAxisList(disputed))
    groups.push_back({axis});
  for (const AxisList &axes : groups)
    for (const Strategy *strategy : node->space->move(node->strategy, axes))
      offer(node, strategy);
}

/// Where data moves or work is repeated, tries the axes at fault elsewhere.
void SearchRound::offerMoves() {
  std::vector<AxisSet> disputed(graph.nodes.size());
  for (Use &use : graph.uses) {
    const Layout *from = use.tensor->getLayout(), *to = use.getLayout();
    if (!isEdge(use) ||
        graph.resharder.getBytes(use.tensor->type, from, to) == 0)
      continue;
    AxisSet axes = getDisputedAxes(*from, *to);
    disputed[use.user->index] |= axes;
    disputed[use.tensor->producer->index] |= axes;
  }
  for (Node &node : graph.nodes) {
    AxisSet split = node.strategy->getSplitAxes();
    if (node.space->getRule().flops != 0)
      disputed[node.index] |= node.workAxes & ~split;
    if (node.strategy->bytes != 0)
      disputed[node.index] |= split;
    if (disputed[node.index] && node.kind != Node::Constant &&
        node.index % reach.numTurns == turn)
      offerMoves(&node, disputed[node.index]);
  }
}

PairwiseProblem::Matrix SearchRound::getMatrix(const Use &use) {
  const auto &rows = candidates[use.tensor->producer->index];
  const auto &columns = candidates[use.user->index];
  SmallVector<uintptr_t> key{
      reinterpret_cast<uintptr_t>(use.tensor->type.getAsOpaquePointer()),
      static_cast<uintptr_t>(use.tensor->trips),
      use.user->kind == Node::Constraint, rows.size()};
  for (const Strategy *row : rows)
    key.push_back(reinterpret_cast<uintptr_t>(row->layouts[use.tensor->port]));
  for (const Strategy *column : columns)
    key.push_back(reinterpret_cast<uintptr_t>(column->layouts[use.port]));

  PairwiseProblem::Matrix &matrix = matrices[std::move(key)];
  if (matrix)
    return matrix;
  PairwiseProblem::Costs costs;
  costs.reserve(rows.size() * columns.size());
  for (const Strategy *row : rows)
    for (const Strategy *column : columns)
      costs.push_back(getCost(graph, use, row->layouts[use.tensor->port],
                              column->layouts[use.port]));
  return matrix = std::make_shared<PairwiseProblem::Costs>(std::move(costs));
}

bool SearchRound::pickBest() {
  PairwiseProblem problem;
  for (Node &node : graph.nodes) {
    PairwiseProblem::Costs costs;
    for (const Strategy *strategy : candidates[node.index])
      costs.push_back(graph.getCost(node, *strategy));
    problem.addVariable(std::move(costs));
  }
  for (Use &use : graph.uses)
    if (isEdge(use))
      problem.addEdge(use.tensor->producer->index, use.user->index,
                      getMatrix(use));

  bool changed = false;
  std::vector<unsigned> labels = std::move(problem).solve();
  for (auto [node, label] : llvm::zip_equal(graph.nodes, labels)) {
    node.strategy = candidates[node.index][label];
    changed |= label != 0;
  }
  return changed;
}

static double getTotalCost(Graph &graph) {
  double total = 0;
  for (const Node &node : graph.nodes)
    total += graph.getCost(node, *node.strategy);
  for (const Use &use : graph.uses)
    if (isEdge(use))
      total += getCost(graph, use, use.tensor->getLayout(), use.getLayout());
  return total;
}

double mesh::improveGlobally(Graph &graph) {
  graph.addHubs();
  double cost = getTotalCost(graph);
  bool wasCrowded = false;
  for (unsigned count = 0; count < kMaxRounds; ++count) {
    SearchRound round(graph, kWide);
    bool changed = round.run();
    wasCrowded = round.wasCrowded();
    double previous = std::exchange(cost, changed ? getTotalCost(graph) : cost);
    if (cost >= previous)
      break;
  }
  if (!wasCrowded)
    return cost;
  for (unsigned turn : llvm::seq(kNarrow.numTurns))
    SearchRound(graph, kNarrow, turn).run();
  return getTotalCost(graph);
}
