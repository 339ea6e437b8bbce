#ifndef MESHIR_LIB_PARTITION_SHARE_H
#define MESHIR_LIB_PARTITION_SHARE_H

#include "lib/Propagation/Strategy.h"
#include "mlir/IR/Builders.h"

namespace mlir::mesh {

/// One device's share of an op: a range of each factor. All devices' ranges are
/// equally long, so the last may run past the factor's end, into padding.
class Share {
public:
  Share(Operation *op, const StrategySpace &space, const Strategy &strategy,
        WorkingMesh &mesh)
      : builder(op->getLoc(), op), space(space), strategy(strategy), mesh(mesh),
        starts(strategy.axes.size()) {}

  const FactorRule &getRule() const { return space.getRule(); }

  bool isSplit(unsigned factor) const { return !strategy.axes[factor].empty(); }
  bool isPadded(unsigned factor) const;
  int64_t getLength(unsigned factor) const;
  /// Builds the first index of the range, before the op.
  Value getStart(unsigned factor);

  /// Returns the one factor of a dimension, if it is split.
  std::optional<unsigned> getSplitFactor(unsigned port, unsigned dim) const;
  RankedTensorType getLocalType(unsigned port) const;

  /// Builds whether the local `index` of a factor is short of the padding.
  Value isInBounds(ImplicitLocOpBuilder &b, unsigned factor, Value index);

  /// Overwrites with `fill` the padding that `factors` put in an operand.
  Value mask(Value operand, unsigned port, ArrayRef<unsigned> factors,
             TypedAttr fill);

  /// Combines the devices' contributions to a scalar.
  Value reduceScalar(Value scalar, Partial kind, StringRef reason);

  /// Inserts before the op.
  ImplicitLocOpBuilder builder;

private:
  const StrategySpace &space;
  const Strategy &strategy;
  WorkingMesh &mesh;
  SmallVector<Value> starts;
};

/// Builds the conjunction of two conditions, where null stands for true.
Value buildAnd(ImplicitLocOpBuilder &b, Value lhs, Value rhs);

/// Builds whether `index` is in `[0, size)`.
Value buildInRange(ImplicitLocOpBuilder &b, Value index, int64_t size);

/// Builds the index in `[0, size)` that is nearest to `index`.
Value buildClamp(ImplicitLocOpBuilder &b, Value index, int64_t size);

/// Builds a tensor like `type` whose elements `body` makes from their indices
/// and from the element of `input`, which may be null.
Value buildElementwise(
    ImplicitLocOpBuilder &b, RankedTensorType type, Value input,
    function_ref<Value(ImplicitLocOpBuilder &, ValueRange, Value)> body);

} // namespace mlir::mesh

#endif // MESHIR_LIB_PARTITION_SHARE_H
