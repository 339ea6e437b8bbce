#ifndef MESHIR_LIB_CAPI_INPUT_H
#define MESHIR_LIB_CAPI_INPUT_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Parses and verifies a user's text or bytecode, which messages call `name`.
/// `meshOpt` is the path of that tool. Returns null after emitting errors.
MLIR_CAPI_EXPORTED MlirModule meshirReadModule(MlirContext context,
                                               MlirStringRef data,
                                               MlirStringRef name,
                                               MlirStringRef meshOpt);

/// Emits every independent error in `op`, not just the first.
MLIR_CAPI_EXPORTED MlirLogicalResult meshirVerifyAll(MlirOperation op);

#ifdef __cplusplus
}
#endif

#endif // MESHIR_LIB_CAPI_INPUT_H
