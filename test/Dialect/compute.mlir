// RUN: mesh-opt %s --verify-roundtrip --canonicalize | FileCheck %s

// CHECK-LABEL: func @batched
func.func @batched(%a: tensor<2x3x?xi8>, %b: tensor<2x4x5xi8>, %c: tensor<3x5x2xi32>) -> tensor<3x5x2xi32> {
  // CHECK-NEXT: mesh.matmul %arg0, %arg1, %arg2 batch = [0] x [0] contracting = [2] x [1] permutation = [1, 2, 0] :
  %0 = mesh.matmul %a, %b, %c batch = [0] x [0] contracting = [2] x [1] permutation = [1, 2, 0]
      : (tensor<2x3x?xi8>, tensor<2x4x5xi8>, tensor<3x5x2xi32>) -> tensor<3x5x2xi32>
  return %0 : tensor<3x5x2xi32>
}

// CHECK-LABEL: func @outer_product
func.func @outer_product(%a: tensor<2xf32>, %b: tensor<3xf32>, %c: tensor<2x3xf32>) -> tensor<2x3xf32> {
  // CHECK-NEXT: mesh.matmul %arg0, %arg1, %arg2 contracting = [] x [] :
  %0 = mesh.matmul %a, %b, %c contracting = [] x []
      : (tensor<2xf32>, tensor<3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

// CHECK-LABEL: func @only_valid_indices_fold
// CHECK-DAG:     %[[FOUR:.+]] = arith.constant 4 : index
// CHECK-DAG:     %[[FIVE:.+]] = arith.constant 5 : index
// CHECK:         %[[PAST:.+]] = mesh.wrap_index %[[FIVE]], %[[FIVE]] : index
// CHECK-NEXT:    return %[[FOUR]], %[[PAST]]
func.func @only_valid_indices_fold() -> (index, index) {
  %minus_one = arith.constant -1 : index
  %five = arith.constant 5 : index
  %last = mesh.wrap_index %minus_one, %five : index
  %past = mesh.wrap_index %five, %five : index
  return %last, %past : index, index
}
