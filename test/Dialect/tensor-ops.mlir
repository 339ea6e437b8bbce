// RUN: mesh-opt %s --verify-roundtrip | FileCheck %s
// RUN: mesh-opt %s --cse | FileCheck %s --check-prefix=CSE

// CHECK-LABEL: func @indexing
func.func @indexing(%table: tensor<50x8xf32>, %ids: tensor<4xi32>, %rows: tensor<4x8xf32>) {
  // CHECK: mesh.lookup %arg0[%arg1] indexed_dims = [0] index_dims = [0] follows = [-1, 1] fill(1.0
  %0 = mesh.lookup %table[%ids] indexed_dims = [0] index_dims = [0] follows = [-1, 1]
      fill(1.0 : f32) : (tensor<50x8xf32>, tensor<4xi32>) -> tensor<4x8xf32>
  // CHECK: mesh.update %arg0[%arg1] with %arg2 {{.*}} reduction = <sum>
  %1 = mesh.update %table[%ids] with %rows
      indexed_dims = [0] index_dims = [0] follows = [-1, 1] reduction = <sum>
      : (tensor<50x8xf32>, tensor<4x8xf32>, tensor<4xi32>) -> tensor<50x8xf32>
  // CHECK: mesh.reverse %arg2 dims = [1]
  %2 = mesh.reverse %rows dims = [1] : tensor<4x8xf32>
  // CHECK: mesh.roll %arg2 shifts = [-1, 0]
  %3 = mesh.roll %rows shifts = [-1, 0] : tensor<4x8xf32>
  // CHECK: mesh.shifted_slices %arg1 offsets = [array<i64: -1>, array<i64: 1>]
  %4:2 = mesh.shifted_slices %ids offsets = [array<i64: -1>, array<i64: 1>]
      : (tensor<4xi32>) -> (tensor<4xi32>, tensor<4xi32>)
  return
}

// CHECK-LABEL: func @order
func.func @order(%x: tensor<4x9xf32>, %payload: tensor<4x9xi8>) {
  // CHECK: mesh.scan %arg0 dim = 1 reduction = <maxnum> reverse
  %0 = mesh.scan %x dim = 1 reduction = <maxnum> reverse : tensor<4x9xf32>
  // CHECK: mesh.sort %arg0, %arg1 dim = 0 num_keys = 1
  %1:2 = mesh.sort %x, %payload dim = 0 num_keys = 1 : tensor<4x9xf32>, tensor<4x9xi8>
  // CHECK: mesh.top_k %arg0 dim = 1
  %2:2 = mesh.top_k %x dim = 1 : (tensor<4x9xf32>) -> (tensor<4x3xf32>, tensor<4x3xi32>)
  return
}

// CHECK-LABEL: func @windows
func.func @windows(%x: tensor<1x6x9xf32>, %kernel: tensor<4x3x2xf32>, %dy: tensor<1x6x4xf32>) {
  // CHECK: mesh.convolution {{.*}} strides = [2] low = [1] high = [-1] input_dilations = [2] window_dilations = [3] groups = 2
  %0 = mesh.convolution %x, %kernel
      input_dims = [0, 1, 2] kernel_dims = [0, 1, 2] result_dims = [0, 2, 1]
      strides = [2] low = [1] high = [-1] input_dilations = [2] window_dilations = [3] groups = 2
      : (tensor<1x6x9xf32>, tensor<4x3x2xf32>) -> tensor<1x7x4xf32>
  // CHECK: mesh.reduce_window %arg0 reduction = <max> window = [1, 1, 3] strides = [1, 1, 2]
  %1 = mesh.reduce_window %x reduction = <max> window = [1, 1, 3] strides = [1, 1, 2]
      : (tensor<1x6x9xf32>) -> tensor<1x6x4xf32>
  // CHECK: mesh.window_gradient %arg0, %arg2 reduction = <max>
  %2 = mesh.window_gradient %x, %dy reduction = <max> window = [1, 1, 3] strides = [1, 1, 2]
      : (tensor<1x6x9xf32>, tensor<1x6x4xf32>) -> tensor<1x6x9xf32>
  return
}

// CSE-LABEL: func @barriers_are_never_merged
// CSE-COUNT-2: mesh.barrier
// CSE-NEXT:    return
func.func @barriers_are_never_merged(%x: tensor<4xf32> {mesh.donated = 1})
    -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = mesh.barrier %x : tensor<4xf32>
  %1 = mesh.barrier %x : tensor<4xf32>
  %unused = mesh.barrier %x : tensor<4xf32>
  return %0, %1 : tensor<4xf32>, tensor<4xf32>
}
