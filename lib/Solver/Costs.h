// Arithmetic on costs, some of which may be infinite.

#ifndef MESHIR_LIB_SOLVER_COSTS_H
#define MESHIR_LIB_SOLVER_COSTS_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace mlir::mesh::solver {

/// Makes a forbidden cost finite, so that sums count how many there are, and
/// differences are numbers.
inline double cap(double cost) {
  return std::min(cost, std::numeric_limits<double>::max() / 0x1p64);
}

inline double getLeast(ArrayRef<double> costs) {
  return *llvm::min_element(costs);
}

/// Returns the cheapest label, which is `preferred` if that ties.
inline unsigned argmin(ArrayRef<double> costs, unsigned preferred) {
  const double *least = llvm::min_element(costs);
  return *least < costs[preferred] ? least - costs.begin() : preferred;
}

/// Only differences matter, and small ones must outlive rounding.
inline void normalize(MutableArrayRef<double> costs) {
  double least = getLeast(costs);
  for (double &cost : costs)
    cost = std::isinf(least) ? 0 : cost - least;
}

inline void add(MutableArrayRef<double> sum, ArrayRef<double> costs) {
  for (size_t i = 0; i < sum.size(); ++i)
    sum.data()[i] += costs.data()[i];
}

} // namespace mlir::mesh::solver

#endif // MESHIR_LIB_SOLVER_COSTS_H
