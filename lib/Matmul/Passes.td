#ifndef MESHIR_LIB_MATMUL_PASSES_TD
#define MESHIR_LIB_MATMUL_PASSES_TD

include "mlir/Pass/PassBase.td"

def CollapseMatmulPass : Pass<"mesh-collapse-matmul"> {
  let summary = "Leaves each matmul with one M, N and K, and at most one batch";
  let description = [{
    Each operand becomes a matrix, in either orientation, after a leading batch
    dimension if there is one. An operand whose batch, free and contracting
    dimensions are each adjacent, batch first, costs only a reshape. Dimensions
    of size 1 may be anywhere. Of the ways to order the dimensions and the two
    operands, the one with the fewest transposes, and then the fewest
    transposed elements, is chosen.

    A `linalg` op that is a contraction becomes a `mesh.matmul` first. Run this
    after partitioning: a collapsed dimension cannot keep its sharding.

    ```mlir
    %r = mesh.matmul %a, %b, %acc contracting = [2] x [0]
        : (tensor<2x3x16xf32>, tensor<16x5xf32>, tensor<2x3x5xf32>) -> tensor<2x3x5xf32>
    ```

    becomes a product of `6x16` and `16x5`, between reshapes.

    A `vector.contract` is collapsed in the same way, between `vector.shape_cast`
    ops, and keeps its `kind`. One that is masked, has scalable vectors, or
    reduces over a dimension of only one operand stays as it is.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::linalg::LinalgDialect",
    "::mlir::mesh::MeshDialect", "::mlir::tensor::TensorDialect"
  ];
}

#endif // MESHIR_LIB_MATMUL_PASSES_TD
