#ifndef MESHIR_LIB_CAPI_REGISTRATION_H
#define MESHIR_LIB_CAPI_REGISTRATION_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Adds every dialect that meshir reads or writes to `registry`.
MLIR_CAPI_EXPORTED void meshirRegisterDialects(MlirDialectRegistry registry);

/// Makes the passes of `mesh-opt` known to pipeline parsers.
MLIR_CAPI_EXPORTED void meshirRegisterPasses(void);

#ifdef __cplusplus
}
#endif

#endif // MESHIR_LIB_CAPI_REGISTRATION_H
