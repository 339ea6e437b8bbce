#include "lib/Solver/BudgetedProblem.h"

#include "lib/Solver/Contraction.h"
#include "lib/Solver/Model.h"
#include "lib/Solver/PriceSearch.h"

#include <optional>

using namespace mlir;
using namespace mlir::mesh;
using namespace mlir::mesh::solver;

BudgetedProblem::Solution BudgetedProblem::solve(double limit,
                                                 Effort effort) const {
  std::optional<Contraction> contraction = Contraction::find(*this);
  if (!contraction)
    return searchPrices(Model(*this), limit, effort);
  Solution solution = contraction->getProblem().solve(limit, effort);
  solution.labels = contraction->expand(solution.labels);
  return solution;
}
