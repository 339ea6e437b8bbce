#ifndef MESHIR_LIB_COST_TRIPS_H
#define MESHIR_LIB_COST_TRIPS_H

#include "mlir/IR/Region.h"

#include <optional>

namespace mlir::mesh {

/// How often something runs, if that is known before the program does.
using Trips = std::optional<uint64_t>;

/// How often `region` runs each time that its op does, at most.
Trips getTrips(Region &region);

/// The same as a weight for choosing a plan: at least 1, and never unknown.
double estimateTrips(Region &region);

} // namespace mlir::mesh

#endif // MESHIR_LIB_COST_TRIPS_H
