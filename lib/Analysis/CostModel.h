// What single ops and blocks cost. All figures saturate.

#ifndef MESHIR_LIB_ANALYSIS_COSTMODEL_H
#define MESHIR_LIB_ANALYSIS_COSTMODEL_H

#include "dialect/mesh/MeshOps.h"

namespace mlir::mesh {

/// The size of a ranked tensor, with `?` counted as 1; 0 for any other type.
uint64_t getTensorBytes(Type type);

/// The bytes that one run of `op` moves per device in a group of `devices`.
uint64_t getTraffic(CollectiveOpInterface op, uint64_t devices);

struct Flops {
  uint64_t contraction = 0, other = 0;
};

/// For one run of `op`, with the body of a linalg op but no other region.
Flops getFlops(Operation *op);

/// The most that the tensors made in `region` take at once. `getCalleePeak`
/// gives the same for what an op calls, or 0.
uint64_t getPeakBytes(Region &region,
                      function_ref<uint64_t(Operation *)> getCalleePeak);

} // namespace mlir::mesh

#endif // MESHIR_LIB_ANALYSIS_COSTMODEL_H
