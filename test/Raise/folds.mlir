// RUN: mesh-opt %s --mesh-raise | FileCheck %s

mesh.cluster @m(shape = 3)

// CHECK-LABEL: func @a_permuted_product_is_unfolded
// CHECK-SAME:    (%[[X:[^:]+]]: tensor<2x3x5xf32>, %[[W:[^:]+]]:
// CHECK:         %[[Y:.+]] = mesh.matmul %[[X]], %[[W]], %{{.+}} contracting = [2] x [0] permutation = [2, 0, 1]
// CHECK-NEXT:    %[[Z:.+]] = math.tanh %[[Y]] : tensor<7x2x3xf32>
// CHECK-NEXT:    return %[[Z]]
func.func @a_permuted_product_is_unfolded(%x: tensor<2x3x5xf32>, %w: tensor<5x7xf32>) -> tensor<7x2x3xf32> {
  %zero = arith.constant dense<0.0> : tensor<7x6xf32>
  %rows = tensor.collapse_shape %x [[0, 1], [2]] : tensor<2x3x5xf32> into tensor<6x5xf32>
  %y = mesh.matmul %rows, %w, %zero contracting = [1] x [0] permutation = [1, 0]
      : (tensor<6x5xf32>, tensor<5x7xf32>, tensor<7x6xf32>) -> tensor<7x6xf32>
  %z = math.tanh %y : tensor<7x6xf32>
  %r = tensor.expand_shape %z [[0], [1, 2]] output_shape [7, 2, 3] : tensor<7x6xf32> into tensor<7x2x3xf32>
  return %r : tensor<7x2x3xf32>
}

// CHECK-LABEL: func @a_named_product_is_unfolded
// CHECK-NOT:     _shape
// CHECK:         iterator_types = ["parallel", "parallel", "parallel", "reduction"]
// CHECK-NOT:     _shape
// CHECK:         return
func.func @a_named_product_is_unfolded(%x: tensor<2x3x5xf32>, %w: tensor<5x7xf32>) -> tensor<2x3x7xf32> {
  %zero = arith.constant dense<0.0> : tensor<6x7xf32>
  %rows = tensor.collapse_shape %x [[0, 1], [2]] : tensor<2x3x5xf32> into tensor<6x5xf32>
  %y = linalg.matmul ins(%rows, %w : tensor<6x5xf32>, tensor<5x7xf32>) outs(%zero : tensor<6x7xf32>) -> tensor<6x7xf32>
  %r = tensor.expand_shape %y [[0, 1], [2]] output_shape [2, 3, 7] : tensor<6x7xf32> into tensor<2x3x7xf32>
  return %r : tensor<2x3x7xf32>
}

// CHECK-LABEL: func @other_factors_stay_folded
// CHECK:         math.tanh %{{.+}} : tensor<6xf32>
func.func @other_factors_stay_folded(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<2x3xf32> into tensor<6xf32>
  %y = math.tanh %flat : tensor<6xf32>
  %r = tensor.expand_shape %y [[0, 1]] output_shape [3, 2] : tensor<6xf32> into tensor<3x2xf32>
  return %r : tensor<3x2xf32>
}
