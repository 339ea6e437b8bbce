#ifndef MESHIR_LIB_RULES_ELEMENTWISE_H
#define MESHIR_LIB_RULES_ELEMENTWISE_H

#include "mlir/IR/Operation.h"

namespace mlir::mesh {

/// Whether `op` is defined for all values of its operands, and so for padding.
bool isSafeOnPadding(Operation *op);

/// Whether `op` counts as a FLOP for each element.
bool isFloatArithmetic(Operation &op);

} // namespace mlir::mesh

#endif // MESHIR_LIB_RULES_ELEMENTWISE_H
