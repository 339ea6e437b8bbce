// RUN: mesh-opt %s --mesh-to-llvm | FileCheck %s

// CHECK-LABEL: llvm.func @mesh.entry.chain_into_reduction
// CHECK-NOT:     llvm.call @meshirWorkspace
// CHECK-NOT:     llvm.call @mesh.
// CHECK:         llvm.call @mesh.reduce
// CHECK-NOT:     llvm.call @mesh.
// CHECK:         llvm.return
func.func @chain_into_reduction(%x: tensor<9x70xf32>, %y: tensor<9x70xf32>, %init: tensor<9xf32>) -> tensor<9xf32> {
  %0 = arith.subf %x, %y : tensor<9x70xf32>
  %1 = math.exp %0 : tensor<9x70xf32>
  %2 = linalg.reduce { arith.addf } ins(%1 : tensor<9x70xf32>) outs(%init : tensor<9xf32>) dimensions = [1]
  return %2 : tensor<9xf32>
}
