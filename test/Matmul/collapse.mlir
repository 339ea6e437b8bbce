// RUN: mesh-opt %s --mesh-collapse-matmul | FileCheck %s

// CHECK-LABEL: func @leading_dimensions_cost_a_reshape
// CHECK-NOT:     linalg.transpose
// CHECK:         mesh.matmul {{.*}} contracting = [1] x [0] : (tensor<6x16xf32>, tensor<16x5xf32>, tensor<6x5xf32>)
// CHECK-NEXT:    tensor.expand_shape
// CHECK-NEXT:    return
func.func @leading_dimensions_cost_a_reshape(%a: tensor<2x3x16xf32>, %b: tensor<16x5xf32>, %c: tensor<2x3x5xf32>) -> tensor<2x3x5xf32> {
  %r = mesh.matmul %a, %b, %c contracting = [2] x [0]
      : (tensor<2x3x16xf32>, tensor<16x5xf32>, tensor<2x3x5xf32>) -> tensor<2x3x5xf32>
  return %r : tensor<2x3x5xf32>
}

// CHECK-LABEL: func @operands_keep_their_orientation
// CHECK-NOT:     linalg.transpose
// CHECK:         mesh.matmul {{.*}} batch = [0] x [0] contracting = [1] x [2] : (tensor<14x16x6xf32>, tensor<14x20x16xf32>,
// CHECK-NOT:     linalg.transpose
func.func @operands_keep_their_orientation(%a: tensor<2x7x16x2x3xf32>, %b: tensor<2x7x4x5x16xf32>, %c: tensor<2x7x2x3x4x5xf32>) -> tensor<2x7x2x3x4x5xf32> {
  %r = mesh.matmul %a, %b, %c batch = [0, 1] x [0, 1] contracting = [2] x [4]
      : (tensor<2x7x16x2x3xf32>, tensor<2x7x4x5x16xf32>, tensor<2x7x2x3x4x5xf32>) -> tensor<2x7x2x3x4x5xf32>
  return %r : tensor<2x7x2x3x4x5xf32>
}

// CHECK-LABEL: func @a_transposed_result_swaps_the_operands
// CHECK-SAME:    (%[[A:[^:]+]]: {{[^,]+}}, %[[B:[^:]+]]:
// CHECK-NEXT:    %[[R:.+]] = mesh.matmul %[[B]], %[[A]], {{.*}} contracting = [0] x [1] :
// CHECK-NEXT:    return %[[R]]
func.func @a_transposed_result_swaps_the_operands(%a: tensor<2x3xf32>, %b: tensor<3x5xf32>, %c: tensor<5x2xf32>) -> tensor<5x2xf32> {
  %r = mesh.matmul %a, %b, %c contracting = [1] x [0] permutation = [1, 0]
      : (tensor<2x3xf32>, tensor<3x5xf32>, tensor<5x2xf32>) -> tensor<5x2xf32>
  return %r : tensor<5x2xf32>
}

// CHECK-LABEL: func @free_dimensions_on_both_sides
// CHECK:         linalg.transpose ins(%arg0
// CHECK-NOT:     linalg.transpose
// CHECK:         mesh.matmul {{.*}} -> tensor<6x5xf32>
// CHECK-NOT:     linalg.transpose
func.func @free_dimensions_on_both_sides(%a: tensor<2x16x3xf32>, %b: tensor<16x5xf32>, %c: tensor<2x3x5xf32>) -> tensor<2x3x5xf32> {
  %r = mesh.matmul %a, %b, %c contracting = [1] x [0]
      : (tensor<2x16x3xf32>, tensor<16x5xf32>, tensor<2x3x5xf32>) -> tensor<2x3x5xf32>
  return %r : tensor<2x3x5xf32>
}

// CHECK-LABEL: func @a_linalg_op_on_vectors
// CHECK:         mesh.matmul {{.*}} : (tensor<1x7xf32>, tensor<7x1xf32>, tensor<1x1xf32>)
func.func @a_linalg_op_on_vectors(%a: tensor<7xf32>, %b: tensor<7xf32>, %c: tensor<f32>) -> tensor<f32> {
  %r = linalg.dot ins(%a, %b : tensor<7xf32>, tensor<7xf32>) outs(%c : tensor<f32>) -> tensor<f32>
  return %r : tensor<f32>
}

// CHECK-LABEL: func @nothing_to_add
// CHECK-NEXT:    return %arg2
func.func @nothing_to_add(%a: tensor<2x3x0xf32>, %b: tensor<0x5xf32>, %c: tensor<2x3x5xf32>) -> tensor<2x3x5xf32> {
  %r = mesh.matmul %a, %b, %c contracting = [2] x [0]
      : (tensor<2x3x0xf32>, tensor<0x5xf32>, tensor<2x3x5xf32>) -> tensor<2x3x5xf32>
  return %r : tensor<2x3x5xf32>
}
