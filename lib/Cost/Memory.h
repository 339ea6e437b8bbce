// What tensors take, alone and while they live together. All figures saturate.

#ifndef MESHIR_LIB_COST_MEMORY_H
#define MESHIR_LIB_COST_MEMORY_H

#include "mlir/IR/Operation.h"

namespace mlir::mesh {

/// The size of a ranked tensor, with `?` counted as 1; 0 for any other type.
uint64_t getTensorBytes(Type type);

/// The most that the tensors made in `region` take at once. `getCalleePeak`
/// gives the same for what an op calls, or 0.
uint64_t getPeakBytes(Region &region,
                      function_ref<uint64_t(Operation *)> getCalleePeak);

} // namespace mlir::mesh

#endif // MESHIR_LIB_COST_MEMORY_H
