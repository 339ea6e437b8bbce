#ifndef MESHIR_LIB_RULES_RULES_H
#define MESHIR_LIB_RULES_RULES_H

#include "lib/Rules/FactorRule.h"

namespace mlir::mesh {

/// Returns the uses of ranked tensors that a rule for `op` calls its operands:
/// the op's own, and then those that its regions capture.
SmallVector<OpOperand *> getTensorUses(Operation *op);

/// Returns the rule that replicates `op`.
FactorRule getWholeRule(Operation *op);

/// Returns the rule for `op`, if it has one.
std::optional<FactorRule> getFactorRule(Operation *op);

/// Whether running `op` once on each device would be seen from outside.
bool hasVisibleEffects(Operation *op);

} // namespace mlir::mesh

#endif // MESHIR_LIB_RULES_RULES_H
