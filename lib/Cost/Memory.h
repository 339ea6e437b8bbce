// What tensors take, alone and while they live together. All figures saturate.

#ifndef MESHIR_LIB_COST_MEMORY_H
#define MESHIR_LIB_COST_MEMORY_H

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::mesh {

/// The size of a ranked tensor, with `?` counted as 1; 0 for any other type.
uint64_t getTensorBytes(Type type);

/// Returns the values of `entry` that lie in the memory of a donated argument:
/// its result, and all that is updated in place on the way there.
DenseSet<Value> findDonatedValues(FunctionOpInterface entry);

/// The most that the tensors made in `region` take at once, but for `donated`.
/// `getCalleePeak` gives the same for what an op calls, or 0.
uint64_t getPeakBytes(Region &region, const DenseSet<Value> &donated,
                      function_ref<uint64_t(Operation *)> getCalleePeak);

} // namespace mlir::mesh

#endif // MESHIR_LIB_COST_MEMORY_H
