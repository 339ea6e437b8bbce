// The tools' entry points live in the library, so that a wheel holds one copy
// of MLIR.

#ifndef MESHIR_LIB_CAPI_TOOLS_H
#define MESHIR_LIB_CAPI_TOOLS_H

#include "mlir-c/Support.h"

#ifdef __cplusplus
extern "C" {
#endif

MLIR_CAPI_EXPORTED int meshirOptMain(int argc, char **argv);
MLIR_CAPI_EXPORTED int meshirLspServerMain(int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif // MESHIR_LIB_CAPI_TOOLS_H
