#ifndef MESHIR_LIB_COST_PROGRAMCOST_H
#define MESHIR_LIB_COST_PROGRAMCOST_H

#include "lib/Cost/Trips.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

#include <vector>

namespace mlir::mesh {

struct CollectiveCost {
  Operation *op;
  Trips trips;
  /// Over all trips, or for one if their number is unknown.
  uint64_t bytes;
};

/// What one run of a per-device function costs each device. All branches of a
/// conditional count, and what runs an unknown number of times counts once.
struct Cost {
  uint64_t bytes = 0;
  /// Two for each multiply-add of a contraction or convolution.
  uint64_t flops = 0;
  /// One for every other floating-point operation on a tensor's element.
  uint64_t otherFlops = 0;
  /// The most that arguments and live tensors take at once, before fusion.
  uint64_t peakBytes = 0;
  /// Each op that communicates once, in the order of first execution.
  std::vector<CollectiveCost> collectives;
};

/// Fails, with an error, where it needs a dynamic size or a figure overflows.
FailureOr<Cost> getCost(FunctionOpInterface entry);

} // namespace mlir::mesh

#endif // MESHIR_LIB_COST_PROGRAMCOST_H
