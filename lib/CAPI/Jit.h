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
/// context must outlive the result. Code that `isProfiled` records spans.
MLIR_CAPI_EXPORTED MeshirJit *meshirJitCreate(MlirModule module,
                                              MlirStringRef entry,
                                              MlirStringRef cpu,
                                              bool isProfiled);
/// Writes the code and its constants, for a process with the same fingerprint.
MLIR_CAPI_EXPORTED void
meshirJitSave(MeshirJit *jit, MlirStringCallback callback, void *userData);
/// `image` is what was saved. It must be aligned to 16 bytes, and outlive the
/// result. Emits a diagnostic and returns null on failure.
MLIR_CAPI_EXPORTED MeshirJit *meshirJitLoad(MlirContext context,
                                            MlirStringRef image);
/// Names this build of the compiler, and this processor.
MLIR_CAPI_EXPORTED void meshirJitPrintFingerprint(MlirContext context,
                                                  MlirStringCallback callback,
                                                  void *userData);
MLIR_CAPI_EXPORTED void meshirJitDestroy(MeshirJit *jit);
MLIR_CAPI_EXPORTED MeshirEntry meshirJitGetEntry(MeshirJit *jit);

#ifdef __cplusplus
}
#endif

#endif // MESHIR_LIB_CAPI_JIT_H
