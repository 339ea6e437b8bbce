// RUN: mesh-opt %s --mesh-tile-chains=tile-bytes=4096 | FileCheck %s

// The rows are cut into 9 tiles of 8, and a last one of 1. The second product
// sums over them, so it accumulates.
// CHECK-LABEL: func @parallel_and_summed
// CHECK-SAME:    (%[[X:[^:]+]]: tensor<73x2xf32>, %[[W:[^:]+]]: tensor<2x128xf32>, %[[INIT:[^:]+]]: tensor<2x128xf32>
// CHECK-NOT:     tensor<73x128xf32>
// CHECK:         %[[LOOP:.+]] = scf.for %[[ROW:.+]] = %c0 to %c72 step %c8 iter_args(%[[SUM:.+]] = %[[INIT]])
// CHECK:           %[[ROWS:.+]] = tensor.extract_slice %[[X]][%[[ROW]], 0] [8, 2]
// CHECK:           %[[S:.+]] = linalg.matmul ins(%[[ROWS]], %[[W]]
// CHECK:           %[[E:.+]] = math.exp %[[S]] : tensor<8x128xf32>
// CHECK:           %[[NEXT:.+]] = mesh.matmul %[[ROWS]], %[[E]], %[[SUM]]
// CHECK:           scf.yield %[[NEXT]]
// CHECK:         %[[LAST:.+]] = tensor.extract_slice %[[X]][72, 0] [1, 2]
// CHECK:         %[[RESULT:.+]] = mesh.matmul %[[LAST]], %{{.+}}, %[[LOOP]]
// CHECK-NEXT:    return %[[RESULT]]
func.func @parallel_and_summed(%x: tensor<73x2xf32>, %w: tensor<2x128xf32>, %init: tensor<2x128xf32>) -> tensor<2x128xf32> {
  %zero = arith.constant dense<0.0> : tensor<73x128xf32>
  %s = linalg.matmul ins(%x, %w : tensor<73x2xf32>, tensor<2x128xf32>) outs(%zero : tensor<73x128xf32>) -> tensor<73x128xf32>
  %e = math.exp %s : tensor<73x128xf32>
  %r = mesh.matmul %x, %e, %init contracting = [0] x [0] : (tensor<73x2xf32>, tensor<73x128xf32>, tensor<2x128xf32>) -> tensor<2x128xf32>
  return %r : tensor<2x128xf32>
}

// Tiles would not lower the peak, since the large tensor is there anyway.
// CHECK-LABEL: func @large_argument
// CHECK-NOT:     scf.for
func.func @large_argument(%x: tensor<73x128xf32>, %init: tensor<73xf32>) -> tensor<73xf32> {
  %e = math.exp %x : tensor<73x128xf32>
  %r = linalg.reduce { arith.addf } ins(%e : tensor<73x128xf32>) outs(%init : tensor<73xf32>) dimensions = [1]
  return %r : tensor<73xf32>
}
