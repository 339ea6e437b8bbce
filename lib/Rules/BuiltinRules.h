// The rules of the ops that we know. Each function fills in a rule that starts
// out whole.

#ifndef MESHIR_LIB_RULES_BUILTINRULES_H
#define MESHIR_LIB_RULES_BUILTINRULES_H

#include "dialect/mesh/MeshOps.h"
#include "lib/Rules/FactorRule.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::mesh {

/// Loop `i` is factor `i`. Any further factors are dimensions of a captured
/// table that the body looks an element up in.
void populateRule(FactorRule &rule, linalg::LinalgOp op);
void populateRule(FactorRule &rule, MatmulOp op);

void populateRule(FactorRule &rule, tensor::CollapseShapeOp op);
void populateRule(FactorRule &rule, tensor::ExpandShapeOp op);
void populateRule(FactorRule &rule, tensor::ReshapeOp op);

void populateRule(FactorRule &rule, tensor::ConcatOp op);
void populateRule(FactorRule &rule, tensor::ExtractOp op);
void populateRule(FactorRule &rule, tensor::ExtractSliceOp op);
void populateRule(FactorRule &rule, tensor::InsertOp op);
void populateRule(FactorRule &rule, tensor::InsertSliceOp op);
void populateRule(FactorRule &rule, tensor::PadOp op);

/// Returns the dimensions that a slice of these `sizes` lacks in its type.
llvm::SmallBitVector getDroppedDims(ArrayRef<int64_t> sizes,
                                    RankedTensorType slice);

/// Returns the reduction that finds the one device's element among the other
/// devices' identities, if elements of this type have one. For floats it is no
/// sum: that could stay pending, and the zeros would be divided or scaled.
std::optional<Partial> getLookupReduction(Type elementType);

} // namespace mlir::mesh

#endif // MESHIR_LIB_RULES_BUILTINRULES_H
