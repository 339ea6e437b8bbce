// What tensors take, alone and while they live together. All figures saturate.

#ifndef MESHIR_LIB_COST_MEMORY_H
#define MESHIR_LIB_COST_MEMORY_H

#include "mlir/Interfaces/FunctionInterfaces.h"

#include <vector>

namespace mlir::mesh {

/// The size of a ranked tensor, with `?` counted as 1; 0 for any other type.
uint64_t getTensorBytes(Type type);

/// What the tensors that are made in a function take while it runs.
struct MemoryProfile {
  uint64_t peakBytes = 0;
  /// At each moment of its `Timeline`.
  std::vector<uint64_t> bytes;
  /// The tensors that are live at the peak, and the call that runs then, if
  /// any.
  std::vector<Value> live;
  Operation *call = nullptr;
};

/// Donations count only in an entry. `getCalleePeak` gives the peak of what a
/// call runs.
MemoryProfile
getMemoryProfile(Region &body, bool isEntry,
                 function_ref<uint64_t(Operation *)> getCalleePeak);

} // namespace mlir::mesh

#endif // MESHIR_LIB_COST_MEMORY_H
