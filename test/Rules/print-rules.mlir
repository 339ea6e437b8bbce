// RUN: mesh-opt %s --mesh-print-rules | FileCheck %s

// CHECK-LABEL: func @contractions
func.func @contractions(%a: tensor<8x6xf32>, %b: tensor<6x4xf32>, %c: tensor<8x4xf32>) {
  // CHECK: "([a, c], [c, b], init[a, b]) -> ([a, b]); a = 8, b = 4, c = 6 sum; linear in {0, 2} or {1, 2}; 384 flops"
  %0 = mesh.matmul %a, %b, %c contracting = [1] x [0]
      : (tensor<8x6xf32>, tensor<6x4xf32>, tensor<8x4xf32>) -> tensor<8x4xf32>
  // CHECK: "([a, c], [c, b], init[a, b]) -> ([a, b]); a = 8, b = 4, c = 6 sum; linear in {0, 2} or {1, 2}; 384 flops"
  %1 = linalg.matmul ins(%a, %b : tensor<8x6xf32>, tensor<6x4xf32>)
      outs(%c : tensor<8x4xf32>) -> tensor<8x4xf32>
  return
}

// CHECK-LABEL: func @elementwise
func.func @elementwise(%a: tensor<8x6xf32>) {
  // CHECK: "([a, b], [a, b]) -> ([a, b]); a = 8, b = 6; linear in {0, 1}"
  %0 = arith.addf %a, %a : tensor<8x6xf32>
  // CHECK: "([a, b], [a, b]) -> ([a, b]); a = 8, b = 6; linear in {0} or {1}"
  %1 = arith.mulf %a, %a : tensor<8x6xf32>
  // CHECK: "([a, b]) -> ([a, b]); a = 8, b = 6"
  %2 = math.exp %a : tensor<8x6xf32>
  return
}

// CHECK-LABEL: func @movement
func.func @movement(%a: tensor<8x6xf32>, %row: index) {
  // CHECK: "([a, b]) -> ([ab]); a = 8, b = 6; linear in {0}"
  %0 = tensor.collapse_shape %a [[0, 1]] : tensor<8x6xf32> into tensor<48xf32>
  // CHECK: "([2a+2, b]) -> ([a, b]); a = 3, b = 6; linear in {0}"
  %1 = tensor.extract_slice %a[2, 0] [3, 6] [2, 1] : tensor<8x6xf32> to tensor<3x6xf32>
  // CHECK: "([a, b]) -> ([b]); a = 8 max, b = 6; linear in {0}"
  %2 = tensor.extract_slice %a[%row, 0] [1, 6] [1, 1] : tensor<8x6xf32> to tensor<6xf32>
  // CHECK: "([b, a], [b-8, a]) -> ([b, a]); a = 6, b = 16; linear in {0, 1}"
  %3 = tensor.concat dim(0) %a, %a : (tensor<8x6xf32>, tensor<8x6xf32>) -> tensor<16x6xf32>
  return
}
