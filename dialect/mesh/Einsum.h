// The value of `mesh.rule`.

#ifndef MESHIR_DIALECT_MESH_EINSUM_H
#define MESHIR_DIALECT_MESH_EINSUM_H

#include "mlir/IR/Operation.h"

namespace mlir::mesh {

/// A term for each ranked tensor, with a character for each dimension.
struct Einsum {
  /// A dimension that is never split.
  static constexpr char kWhole = '*';

  SmallVector<std::string> operands, results;
};

/// Returns the rule of `op`, which must have one, once it is known to fit the
/// op's types, or a function's signature. Reports at `op` if it does not.
FailureOr<Einsum> parseEinsum(Operation *op);

} // namespace mlir::mesh

#endif // MESHIR_DIALECT_MESH_EINSUM_H
