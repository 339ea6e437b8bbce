#ifndef MESHIR_LIB_SOLVER_PRICESEARCH_H
#define MESHIR_LIB_SOLVER_PRICESEARCH_H

#include "lib/Solver/BudgetedProblem.h"
#include "lib/Solver/Model.h"

namespace mlir::mesh::solver {

/// Does what BudgetedProblem::solve promises.
BudgetedProblem::Solution searchPrices(const Model &model, double limit,
                                       BudgetedProblem::Effort effort);

} // namespace mlir::mesh::solver

#endif // MESHIR_LIB_SOLVER_PRICESEARCH_H
