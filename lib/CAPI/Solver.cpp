#include "lib/CAPI/Solver.h"

#include "lib/Solver/BudgetedProblem.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <memory>
#include <vector>

using namespace mlir;
using mesh::BudgetedProblem;

void meshirSolveBudgeted(MeshirBudgetedProblem given, double seconds,
                         unsigned *labels, double *cost, double *peak) {
  using Clock = BudgetedProblem::Clock;
  using Costs = BudgetedProblem::Costs;
  // A year stands for longer times, which the clock's type may not hold.
  std::chrono::duration<double> allowed(std::clamp(seconds, 0.0, 3e7));
  Clock::time_point deadline =
      Clock::now() + std::chrono::duration_cast<Clock::duration>(allowed);

  std::vector<BudgetedProblem::Matrix> tables;
  for (auto [data, size] : ArrayRef(given.tables, given.numTables))
    tables.push_back(std::make_shared<Costs>(data, data + size));

  BudgetedProblem problem;
  for (size_t v = 0; v < given.numVariables; ++v) {
    auto [costs, bytes, begin, end] = given.variables[v];
    problem.addVariable(*tables[costs]);
    problem.addUsage(v, *tables[bytes], BudgetedProblem::Interval{begin, end});
  }
  for (auto [row, column, costs] : ArrayRef(given.edges, given.numEdges))
    problem.addEdge(row, column, tables[costs]);

  BudgetedProblem::Solution solution = problem.solve(
      given.limit, {std::numeric_limits<unsigned>::max(), deadline});
  llvm::copy(solution.labels, labels);
  *cost = solution.cost;
  *peak = solution.peak;
}
