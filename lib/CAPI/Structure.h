// Questions about ops and shapes that MLIR's own C API does not answer.

#ifndef MESHIR_LIB_CAPI_STRUCTURE_H
#define MESHIR_LIB_CAPI_STRUCTURE_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Returns what `op` calls, or null if it is no call or its callee is unknown.
MLIR_CAPI_EXPORTED MlirOperation meshirGetCallee(MlirOperation op);

MLIR_CAPI_EXPORTED bool meshirIsLoop(MlirOperation op);

/// Returns the elements of a dense attribute or resource in row-major order, in
/// memory of the context. A splat has one, and a boolean takes a byte.
MLIR_CAPI_EXPORTED MlirStringRef meshirGetElementBytes(MlirAttribute elements);

typedef void (*MeshirUnitDimCallback)(bool isInserted, int64_t dim,
                                      void *userData);

/// Returns whether two shapes differ only by dimensions of size 1, and if so
/// calls `onDim` for each of those; see dialect/mesh/UnitDims.h.
MLIR_CAPI_EXPORTED bool
meshirGetInsertedOrDeletedUnitDims(intptr_t preRank, const int64_t *pre,
                                   intptr_t postRank, const int64_t *post,
                                   MeshirUnitDimCallback onDim, void *userData);

#ifdef __cplusplus
}
#endif

#endif // MESHIR_LIB_CAPI_STRUCTURE_H
