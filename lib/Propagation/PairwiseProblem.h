#ifndef MESHIR_LIB_PROPAGATION_PAIRWISEPROBLEM_H
#define MESHIR_LIB_PROPAGATION_PAIRWISEPROBLEM_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/MapVector.h"

#include <memory>
#include <vector>

namespace mlir::mesh {

/// Picks a label for each variable so as to minimize a sum of costs, each of
/// which depends on one label or on two. This is PBQP, the partitioned boolean
/// quadratic problem that register allocators solve, and is NP-hard.
///
/// Variables with at most two neighbours are eliminated exactly, which solves
/// chains, trees and nested diamonds. Message passing handles what remains. The
/// answer is never worse than label 0 everywhere.
class PairwiseProblem {
public:
  using Costs = std::vector<double>;
  /// Row-major. Shared, since a deep model repeats a few of them.
  using Matrix = std::shared_ptr<const Costs>;

  /// Adds the next variable, with a cost for each of its labels.
  void addVariable(Costs costs) {
    variables.emplace_back().costs = std::move(costs);
  }

  /// Adds a cost for each pair of labels of two different variables.
  void addEdge(unsigned row, unsigned column, Matrix costs);

  std::vector<unsigned> solve() &&;

private:
  /// A matrix as one of its two variables sees it.
  struct Edge {
    double operator()(unsigned mine, unsigned theirs) const {
      return (*costs)[mine * myStride + theirs * theirStride];
    }

    Matrix costs;
    size_t myStride, theirStride;
  };

  struct Variable {
    Costs costs;
    /// An eliminated variable keeps the edges that it had last.
    llvm::SmallDenseMap<unsigned, Edge, 2> edges;
  };

  class Core;

  size_t getNumLabels(unsigned v) const { return variables[v].costs.size(); }
  bool canEliminate(unsigned v) const {
    return variables[v].edges.size() <= 2 || getNumLabels(v) == 1;
  }
  void eliminate(unsigned v);

  /// Returns the best label of `v`, given those of its neighbours.
  unsigned getBestLabel(unsigned v, ArrayRef<unsigned> labels) const;

  std::vector<Variable> variables;
};

} // namespace mlir::mesh

#endif // MESHIR_LIB_PROPAGATION_PAIRWISEPROBLEM_H
