// What a per-device function costs; see lib/Cost/ProgramCost.h.

#ifndef MESHIR_LIB_CAPI_COST_H
#define MESHIR_LIB_CAPI_COST_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  uint64_t bytes, flops, otherFlops, peakBytes;
} MeshirCost;

/// `trips` is null if their number is unknown.
typedef void (*MeshirCollectiveCallback)(MlirOperation op, uint64_t bytes,
                                         const uint64_t *trips, void *userData);

/// Fills in `cost` and calls `onCollective` for each op that communicates, or
/// else emits an error. `function` must be valid and lie in a module.
MLIR_CAPI_EXPORTED MlirLogicalResult
meshirGetCost(MlirOperation function, MeshirCost *cost,
              MeshirCollectiveCallback onCollective, void *userData);

#ifdef __cplusplus
}
#endif

#endif // MESHIR_LIB_CAPI_COST_H
