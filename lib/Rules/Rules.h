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

/// Returns `op` or an op in it that would be seen from outside if each device
/// ran it, or else null.
Operation *findVisibleEffect(Operation *op);

/// Remembers the rules of linalg ops, which the layers of a model repeat. The
/// ops that it is asked about must not change while it lives.
class RuleCache {
public:
  /// As `getFactorRule`.
  std::optional<FactorRule> get(Operation *op);

private:
  using Key = std::tuple<OperationName, Attribute, Type>;
  /// Ops with one key differ in their bodies alone.
  DenseMap<Key, std::vector<std::pair<Operation *, FactorRule>>> known;
};

} // namespace mlir::mesh

#endif // MESHIR_LIB_RULES_RULES_H
