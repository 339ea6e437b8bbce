// Contractions as matrix products.

#ifndef MESHIR_LIB_MATMUL_COLLAPSEMATMUL_H
#define MESHIR_LIB_MATMUL_COLLAPSEMATMUL_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::mesh {

/// Does what `--mesh-collapse-matmul` does to the ops inside `root`.
void collapseMatmuls(Operation *root);

/// Whether `body`, of three arguments, yields `acc + lhs * rhs` in any order.
bool isMultiplyAdd(Block &body);

/// Replaces `op` by a `mesh.matmul` if it is a `linalg` op that computes one.
void raiseContraction(RewriterBase &rewriter, Operation *op);

/// Gives `op` one M, N and K, and at most one batch, if it is a
/// `vector.contract`.
void collapseVectorContraction(RewriterBase &rewriter, Operation *op);

} // namespace mlir::mesh

#endif // MESHIR_LIB_MATMUL_COLLAPSEMATMUL_H
