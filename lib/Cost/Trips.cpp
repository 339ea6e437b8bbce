#include "lib/Cost/Trips.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::mesh;

Trips mesh::getTrips(Region &region) {
  Operation *op = region.getParentOp();
  if (!region.hasOneBlock())
    return std::nullopt;
  if (auto loop = dyn_cast<LoopLikeOpInterface>(op)) {
    std::optional<APInt> count = loop.getStaticTripCount();
    return count ? Trips(count->getLimitedValue()) : std::nullopt;
  }
  auto branch = dyn_cast<RegionBranchOpInterface>(op);
  if (branch && branch.isRepetitiveRegion(region.getRegionNumber()))
    return std::nullopt;
  return 1;
}

double mesh::estimateTrips(Region &region) {
  // Enough that a loop's body matters more than what surrounds it.
  constexpr uint64_t kUnknownTrips = 16;
  return std::max<double>(getTrips(region).value_or(kUnknownTrips), 1);
}
