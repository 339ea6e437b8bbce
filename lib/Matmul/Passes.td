#ifndef MESHIR_LIB_MATMUL_PASSES_TD
#define MESHIR_LIB_MATMUL_PASSES_TD

include "mlir/Pass/PassBase.td"

#endif // MESHIR_LIB_MATMUL_PASSES_TD
