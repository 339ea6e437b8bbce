// RUN: mesh-opt %s --mesh-raise | FileCheck %s

// CHECK-LABEL: func @padding_joins_the_convolution
// CHECK-SAME:    (%[[X:[^:]+]]: tensor<1x8x3xf32>, %[[K:[^:]+]]:
// CHECK-NEXT:    %[[Y:.+]] = mesh.convolution %[[X]], %[[K]]
// CHECK-SAME:      input_dims = [0, 2, 1] kernel_dims = [2, 1, 0] result_dims = [0, 2, 1]
// CHECK-SAME:      strides = [2] low = [1] high = [2]
// CHECK-NEXT:    return %[[Y]]
func.func @padding_joins_the_convolution(%x: tensor<1x8x3xf32>, %k: tensor<3x3x7xf32>) -> tensor<1x5x7xf32> {
  %zero = arith.constant 0.0 : f32
  %wide = tensor.pad %x low[0, 1, 0] high[0, 2, 0] {
  ^bb0(%n: index, %w: index, %c: index):
    tensor.yield %zero : f32
  } : tensor<1x8x3xf32> to tensor<1x11x3xf32>
  %init = arith.constant dense<0.0> : tensor<1x5x7xf32>
  %y = linalg.conv_1d_nwc_wcf {strides = dense<2> : tensor<1xi64>}
      ins(%wide, %k : tensor<1x11x3xf32>, tensor<3x3x7xf32>) outs(%init : tensor<1x5x7xf32>) -> tensor<1x5x7xf32>
  return %y : tensor<1x5x7xf32>
}

// CHECK-LABEL: func @another_body_is_no_convolution
// CHECK-NEXT:    linalg.generic
func.func @another_body_is_no_convolution(%x: tensor<9xf32>, %k: tensor<3xf32>, %init: tensor<7xf32>) -> tensor<7xf32> {
  %y = linalg.generic {iterator_types = ["parallel", "reduction"], indexing_maps =
      [affine_map<(o, k) -> (o + k)>, affine_map<(o, k) -> (k)>, affine_map<(o, k) -> (o)>]}
      ins(%x, %k : tensor<9xf32>, tensor<3xf32>) outs(%init : tensor<7xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %gap = arith.subf %a, %b : f32
    %next = arith.addf %sum, %gap : f32
    linalg.yield %next : f32
  } -> tensor<7xf32>
  return %y : tensor<7xf32>
}
