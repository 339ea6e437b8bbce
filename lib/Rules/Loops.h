// Factors for ops that are defined by indexing maps.

#ifndef MESHIR_LIB_RULES_LOOPS_H
#define MESHIR_LIB_RULES_LOOPS_H

#include "lib/Rules/Factors.h"
#include "mlir/IR/AffineMap.h"

namespace mlir::mesh {

/// Adds a factor for each loop. A loop stays whole unless it only ever indexes
/// dimensions by itself, once in each tensor, and all results agree on whether
/// it is reduced.
///
/// An entry of `operands` is null for a scalar. The inits come last.
void addLoops(FactorRule &rule, ArrayRef<AffineMap> operandMaps,
              ArrayRef<TensorMap *> operands, unsigned numLoops);

} // namespace mlir::mesh

#endif // MESHIR_LIB_RULES_LOOPS_H
