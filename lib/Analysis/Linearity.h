// Which ops commute with a pending sum.

#ifndef MESHIR_LIB_ANALYSIS_LINEARITY_H
#define MESHIR_LIB_ANALYSIS_LINEARITY_H

#include "mlir/IR/Operation.h"

namespace mlir::mesh {

/// Whether the results of `op` are jointly linear in `operands`, with the
/// others held fixed. This looks into regions, and `operands` may be uses there
/// of values from outside. Rounding to a narrower float is not linear, and nor
/// is widening an integer, which may have wrapped.
bool isLinear(Operation *op, ArrayRef<OpOperand *> operands);

/// How a result depends on one operand.
enum class OperandRole {
  /// It is linear in all addends and the product of the factors, together.
  Addend,
  Factor,
  /// It selects or scales the linear map, like an index or a divisor.
  Coefficient,
  /// Only its shape is read.
  Shape,
};

/// Which conversions between element types count as linear.
enum class Conversions {
  Exact,
  /// Also those that are linear but for rounding and overflow.
  Numeric,
};

/// Returns the role of `operand`, ignoring any regions of its op. An op that
/// is not linear in anything has neither addends nor factors.
OperandRole getOperandRole(OpOperand &operand, Conversions conversions);

/// Whether all that `op` makes is its own sum: zero, NaN or undefined.
bool makesZero(Operation *op);

} // namespace mlir::mesh

#endif // MESHIR_LIB_ANALYSIS_LINEARITY_H
