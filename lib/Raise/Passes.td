#ifndef MESHIR_LIB_RAISE_PASSES_TD
#define MESHIR_LIB_RAISE_PASSES_TD

include "mlir/Pass/PassBase.td"

def RaisePass : Pass<"mesh-raise", "::mlir::ModuleOp"> {
  let summary = "Rewrites others' spellings into forms that split well";
  let description = [{
    These are made on any mesh:

    | Before | After |
    |---|---|
    | A `linalg` convolution or pooling, and a `tensor.pad` before it | `mesh.convolution` or `mesh.reduce_window`, combined with the initial value |
    | A reduction that compares every position with every index | `mesh.update` |
    | A loop that writes a running reduction row by row | `mesh.scan` |
    | A `linalg.generic` with an unused result | One without it |

    These only help splitting, and need a mesh of more than one device:

    | Before | After |
    |---|---|
    | A `linalg.generic` that finds an extreme and its index | A reduction and `mesh.top_k` |
    | A lookup or an update by an iota or a static range | `follows`, or a slice |
    | Ops between a reshape that folds dimensions and one that unfolds them | The same ops on the unfolded dimensions |
    | Complementary slices, joined or padded, with elementwise ops between | `mesh.roll`, the ops, and a selection by position |
    | An elementwise expression of slices, inserted or padded into at least a quarter of a tensor | The expression on whole tensors, and a selection by position |
    | A smaller slice that is filled, or combined with something and put back | `mesh.update` |
    | Slices or pads of one tensor, at most 16 elements apart | One `mesh.shifted_slices` |

    Values stay the same, but for the order of a floating-point sum. No pattern
    looks through a `mesh.shard`. Per-device functions, manual regions, and ops
    on dynamic shapes are left alone.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::mesh::MeshDialect", "::mlir::tensor::TensorDialect"
  ];
}

#endif // MESHIR_LIB_RAISE_PASSES_TD
