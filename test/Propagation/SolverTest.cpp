// RUN: mesh-solver-test | FileCheck %s
//
// Compares the solver with brute force, on seeded random problems.

#include "lib/Propagation/PairwiseProblem.h"
#include "llvm/Support/raw_ostream.h"

#include <random>

using namespace mlir;
using namespace mlir::mesh;

namespace {

using Edges = std::vector<std::pair<unsigned, unsigned>>;
using Labels = std::vector<unsigned>;
using Costs = PairwiseProblem::Costs;

constexpr unsigned kVariables = 7, kProblems = 200;

struct Instance {
  Instance(Edges graph, std::mt19937 &random) : edges(std::move(graph)) {
    auto draw = [&](size_t count) {
      Costs costs(count);
      for (double &cost : costs)
        cost = random() % 100;
      return costs;
    };
    for (unsigned v = 0; v < kVariables; ++v)
      unary.push_back(draw(1 + random() % 3));
    for (auto [row, column] : edges)
      binary.push_back(draw(unary[row].size() * unary[column].size()));
  }

  double getCost(const Labels &labels) const {
    double total = 0;
    for (auto [costs, label] : llvm::zip_equal(unary, labels))
      total += costs[label];
    for (auto [edge, costs] : llvm::zip_equal(edges, binary))
      total += costs[labels[edge.first] * unary[edge.second].size() +
                     labels[edge.second]];
    return total;
  }

  double getLeastCost(Labels labels = {}) const {
    if (labels.size() == kVariables)
      return getCost(labels);
    double least = std::numeric_limits<double>::infinity();
    size_t count = unary[labels.size()].size();
    for (labels.push_back(0); labels.back() < count; ++labels.back())
      least = std::min(least, getLeastCost(labels));
    return least;
  }

  Labels solve() const {
    PairwiseProblem problem;
    for (const Costs &costs : unary)
      problem.addVariable(costs);
    for (auto [edge, costs] : llvm::zip_equal(edges, binary))
      problem.addEdge(edge.first, edge.second, std::make_shared<Costs>(costs));
    return std::move(problem).solve();
  }

  Edges edges;
  std::vector<Costs> unary, binary;
};

} // namespace

static Edges makeTree(std::mt19937 &random) {
  Edges edges;
  for (unsigned v = 1; v < kVariables; ++v)
    edges.emplace_back(random() % v, v);
  return edges;
}

/// Each new variable bridges an edge, which at times is also doubled.
static Edges makeDiamonds(std::mt19937 &random) {
  Edges edges{{0, 1}};
  for (unsigned v = 2; v < kVariables; ++v) {
    auto [from, to] = edges[random() % edges.size()];
    edges.insert(edges.end(), {{from, v}, {v, to}});
    if (random() % 4 == 0)
      edges.emplace_back(to, from);
  }
  return edges;
}

static Edges makeClique(std::mt19937 &) {
  Edges edges;
  for (unsigned v = 0; v < kVariables; ++v)
    for (unsigned u = 0; u < v; ++u)
      edges.emplace_back(u, v);
  return edges;
}

static void compare(StringRef name, Edges (*makeGraph)(std::mt19937 &)) {
  std::mt19937 random(0);
  unsigned missed = 0, worsened = 0;
  for (unsigned i = 0; i < kProblems; ++i) {
    Instance instance(makeGraph(random), random);
    double cost = instance.getCost(instance.solve());
    missed += cost > instance.getLeastCost();
    worsened += cost > instance.getCost(Labels(kVariables));
  }
  llvm::outs() << name << ": " << missed << " of " << kProblems
               << " not optimal, " << worsened << " worse than the start\n";
}

int main() {
  // CHECK: trees: 0 of 200 not optimal, 0 worse
  compare("trees", makeTree);
  // CHECK: diamonds: 0 of 200 not optimal, 0 worse
  compare("diamonds", makeDiamonds);
  // Here it is a heuristic.
  // CHECK: cliques: {{[0-9]}} of 200 not optimal, 0 worse
  compare("cliques", makeClique);
}
