#include "lib/Propagation/PairwiseProblem.h"

#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <deque>
#include <limits>

using namespace mlir;
using namespace mlir::mesh;

using Costs = PairwiseProblem::Costs;

static constexpr double kInfinity = std::numeric_limits<double>::infinity();

static unsigned argmin(const Costs &costs) {
  return llvm::min_element(costs) - costs.begin();
}

/// Only differences matter, and small ones must outlive rounding.
static void normalize(Costs &costs) {
  double least = *llvm::min_element(costs);
  for (double &cost : costs)
    cost -= least;
}

/// Returns, for each label across `edge`, the least that this side can pay.
template <typename Edge>
static Costs minimizeAcross(const Costs &mine, const Edge &edge, size_t size) {
  Costs least(size, kInfinity);
  for (auto [label, cost] : llvm::enumerate(mine))
    for (unsigned theirs : llvm::seq(size))
      least[theirs] = std::min(least[theirs], cost + edge(label, theirs));
  return least;
}

static void add(Costs &sum, const Costs &costs) {
  for (auto [total, cost] : llvm::zip_equal(sum, costs))
    total += cost;
}

void PairwiseProblem::addEdge(unsigned row, unsigned column, Matrix costs) {
  size_t width = getNumLabels(column);
  Edge &edge = variables[row].edges[column];
  if (edge.costs) {
    Costs sum = *costs;
    for (auto [index, cost] : llvm::enumerate(sum))
      cost += edge(index / width, index % width);
    costs = std::make_shared<Costs>(std::move(sum));
  }
  edge = {costs, width, 1};
  variables[column].edges[row] = {std::move(costs), 1, width};
}

void PairwiseProblem::eliminate(unsigned v) {
  Variable &variable = variables[v];
  normalize(variable.costs);
  for (auto &[neighbour, edge] : variable.edges)
    variables[neighbour].edges.erase(v);

  if (variable.edges.size() < 2 || getNumLabels(v) == 1) {
    for (auto &[neighbour, edge] : variable.edges)
      add(variables[neighbour].costs,
          minimizeAcross(variable.costs, edge, getNumLabels(neighbour)));
    return;
  }

  auto &[row, rowEdge] = *variable.edges.begin();
  auto &[column, columnEdge] = *std::next(variable.edges.begin());
  Costs bridge;
  for (unsigned rowLabel : llvm::seq(getNumLabels(row))) {
    Costs given = variable.costs;
    for (auto [label, cost] : llvm::enumerate(given))
      cost += rowEdge(label, rowLabel);
    llvm::append_range(bridge,
                       minimizeAcross(given, columnEdge, getNumLabels(column)));
  }
  addEdge(row, column, std::make_shared<Costs>(std::move(bridge)));
}

unsigned PairwiseProblem::getBestLabel(unsigned v,
                                       ArrayRef<unsigned> labels) const {
  Costs costs = variables[v].costs;
  for (auto &[neighbour, edge] : variables[v].edges)
    for (auto [label, cost] : llvm::enumerate(costs))
      cost += edge(label, labels[neighbour]);
  return argmin(costs);
}

/// Labels the variables that cannot be eliminated, by Kolmogorov's sequential
/// tree-reweighted message passing. Each sweep proposes a labelling, of which
/// the parts that help are kept.
class PairwiseProblem::Core {
public:
  Core(const PairwiseProblem &problem, ArrayRef<unsigned> members,
       std::vector<unsigned> &labels)
      : problem(problem), members(members), labels(labels), proposal(labels) {
    for (unsigned v : members)
      for (auto &[neighbour, edge] : problem.variables[v].edges)
        messages[{neighbour, v}].resize(problem.getNumLabels(v));
  }

  void solve() {
    // Messages need not converge, so stop once they no longer help.
    constexpr unsigned kMaxSweeps = 64, kPatience = 12;
    for (unsigned sweep = 0, idle = 0; sweep < kMaxSweeps && idle < kPatience;
         ++sweep) {
      for (unsigned v : llvm::reverse(members))
        send(v, /*forward=*/false);
      for (unsigned v : members) {
        propose(v);
        send(v, /*forward=*/true);
      }
      for (unsigned v : members)
        proposal[v] = problem.getBestLabel(v, proposal);
      idle = adoptImprovements() ? 0 : idle + 1;
    }
  }

private:
  void send(unsigned v, bool forward) {
    const Variable &variable = problem.variables[v];
    Costs belief = variable.costs;
    size_t later = 0;
    for (auto &[neighbour, edge] : variable.edges) {
      add(belief, messages[{neighbour, v}]);
      later += neighbour > v;
    }
    double share = 1.0 / std::max(later, variable.edges.size() - later);
    for (auto &[neighbour, edge] : variable.edges) {
      if ((neighbour > v) != forward)
        continue;
      Costs mine = messages[{neighbour, v}];
      for (auto [cost, believed] : llvm::zip_equal(mine, belief))
        cost = share * believed - cost;
      Costs &message = messages[{v, neighbour}];
      message = minimizeAcross(mine, edge, message.size());
      normalize(message);
    }
  }

  /// Picks a label given the earlier labels and the later messages.
  void propose(unsigned v) {
    Costs costs = problem.variables[v].costs;
    for (auto &[neighbour, edge] : problem.variables[v].edges) {
      if (neighbour > v)
        add(costs, messages[{neighbour, v}]);
      else
        for (auto [label, cost] : llvm::enumerate(costs))
          cost += edge(label, proposal[neighbour]);
    }
    proposal[v] = argmin(costs);
  }

  /// Connected patches of changed labels are independent of one another.
  bool adoptImprovements() {
    bool improved = false;
    llvm::BitVector seen(labels.size());
    for (unsigned start : members) {
      if (seen.test(start) || proposal[start] == labels[start])
        continue;
      SmallVector<unsigned> patch{start};
      seen.set(start);
      double change = 0;
      for (size_t i = 0; i < patch.size(); ++i) {
        unsigned v = patch[i];
        const Variable &variable = problem.variables[v];
        change += variable.costs[proposal[v]] - variable.costs[labels[v]];
        for (auto &[u, edge] : variable.edges) {
          bool isInside = proposal[u] != labels[u];
          if (!isInside || u > v)
            change +=
                edge(proposal[v], proposal[u]) - edge(labels[v], labels[u]);
          if (isInside && !seen.test(u)) {
            seen.set(u);
            patch.push_back(u);
          }
        }
      }
      if (change >= 0)
        continue;
      improved = true;
      for (unsigned v : patch)
        labels[v] = proposal[v];
    }
    return improved;
  }

  const PairwiseProblem &problem;
  ArrayRef<unsigned> members;
  std::vector<unsigned> &labels;
  std::vector<unsigned> proposal;
  /// From one variable to another, for each label of the latter.
  DenseMap<std::pair<unsigned, unsigned>, Costs> messages;
};

std::vector<unsigned> PairwiseProblem::solve() && {
  // Leaves go first, as they need no new matrix.
  std::deque<unsigned> worklist;
  auto consider = [&](unsigned v) {
    if (variables[v].edges.size() < 2 || getNumLabels(v) == 1)
      worklist.push_front(v);
    else if (canEliminate(v))
      worklist.push_back(v);
  };
  llvm::for_each(llvm::seq<unsigned>(variables.size()), consider);

  std::vector<unsigned> order;
  llvm::BitVector eliminated(variables.size());
  while (!worklist.empty()) {
    unsigned v = worklist.front();
    worklist.pop_front();
    if (eliminated.test(v))
      continue;
    eliminate(v);
    eliminated.set(v);
    order.push_back(v);
    for (auto &[neighbour, edge] : variables[v].edges)
      consider(neighbour);
  }

  std::vector<unsigned> labels(variables.size());
  SmallVector<unsigned> core(eliminated.flip().set_bits());
  Core(*this, core, labels).solve();
  for (unsigned v : llvm::reverse(order))
    labels[v] = getBestLabel(v, labels);
  return labels;
}
