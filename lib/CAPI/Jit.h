#ifndef MESHIR_LIB_CAPI_JIT_H
#define MESHIR_LIB_CAPI_JIT_H

#include "lib/CAPI/Runtime.h"
#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct MeshirJit MeshirJit;

/// Compiles the per-device function `entry` for `cpu`, or for the host if that
/// is empty. Emits a diagnostic and returns null on failure. The module's
/// context must outlive the result.
MLIR_CAPI_EXPORTED MeshirJit *
meshirJitCreate(MlirModule module, MlirStringRef entry, MlirStringRef cpu);
MLIR_CAPI_EXPORTED void meshirJitDestroy(MeshirJit *jit);
MLIR_CAPI_EXPORTED MeshirEntry meshirJitGetEntry(MeshirJit *jit);

#ifdef __cplusplus
}
#endif

#endif // MESHIR_LIB_CAPI_JIT_H
