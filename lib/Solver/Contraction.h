#ifndef MESHIR_LIB_SOLVER_CONTRACTION_H
#define MESHIR_LIB_SOLVER_CONTRACTION_H

#include "lib/Solver/BudgetedProblem.h"

#include <optional>
#include <vector>

namespace mlir::mesh::solver {

/// A smaller problem with the same allowed labellings, at the same costs.
///
/// Forbidden labels are gone, and so is each variable whose label follows from
/// that of a neighbour, its leader, because their edge forbids all others. A
/// search could change neither of the two without the other.
class Contraction {
public:
  using Labels = BudgetedProblem::Labels;

  /// Returns nothing if there is little to gain, or no labelling is allowed.
  static std::optional<Contraction> find(const BudgetedProblem &original);

  const BudgetedProblem &getProblem() const { return problem; }

  /// Returns the labels of the original problem.
  Labels expand(ArrayRef<unsigned> labels) const;

  /// What became of a variable.
  struct Image {
    unsigned leader;
    /// Its label for each of the leader's.
    Labels labels;
  };

private:
  Contraction(const BudgetedProblem &original, std::vector<Image> images);

  BudgetedProblem problem;
  std::vector<Image> images;
};

} // namespace mlir::mesh::solver

#endif // MESHIR_LIB_SOLVER_CONTRACTION_H
