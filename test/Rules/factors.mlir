// RUN: mesh-opt %s --mesh-partition | FileCheck %s

mesh.cluster @m(shape = 2x3)

// CHECK-LABEL: func @a_split_reduction_keeps_its_kind
// CHECK:         %[[PART:.+]] = linalg.reduce {{.*}} : tensor<4x2xi32>)
// CHECK:         mesh.all_reduce %[[PART]] on @m mesh_axes = [1] reduction = <umax>
func.func @a_split_reduction_keeps_its_kind(
    %x: tensor<4x6xi32> {mesh.sharding = #mesh.shard<@m, [[], [1]]>}) -> tensor<4xi32> {
  %zero = arith.constant dense<0> : tensor<4xi32>
  %max = linalg.reduce { arith.maxui } ins(%x : tensor<4x6xi32>) outs(%zero : tensor<4xi32>)
      dimensions = [1]
  return %max : tensor<4xi32>
}

// CHECK-LABEL: func @an_ordered_reduction_stays_whole
// CHECK:         mesh.all_gather
// CHECK:         linalg.reduce {{.*}}tensor<6xf32>)
func.func @an_ordered_reduction_stays_whole(
    %x: tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>}, %init: tensor<f32>) -> tensor<f32> {
  %last = linalg.reduce ins(%x : tensor<6xf32>) outs(%init : tensor<f32>) dimensions = [0]
    (%element: f32, %total: f32) {
      %difference = arith.subf %element, %total : f32
      linalg.yield %difference : f32
    }
  return %last : tensor<f32>
}

// CHECK-LABEL: func @a_reshape_deals_axes_to_its_parts
// CHECK-NEXT:    tensor.expand_shape {{.*}} : tensor<4xf32> into tensor<1x4xf32>
// CHECK-NEXT:    return
func.func @a_reshape_deals_axes_to_its_parts(
    %x: tensor<24xf32> {mesh.sharding = #mesh.shard<@m, [[0, 1]]>}) -> tensor<2x12xf32> {
  %y = tensor.expand_shape %x [[0, 1]] output_shape [2, 12] : tensor<24xf32> into tensor<2x12xf32>
  return %y : tensor<2x12xf32>
}

// CHECK-LABEL: func @uneven_shards_cross_a_unit_reshape
// CHECK-NEXT:    tensor.collapse_shape {{.*}} : tensor<1x3xf32> into tensor<3xf32>
// CHECK-NEXT:    return
func.func @uneven_shards_cross_a_unit_reshape(
    %x: tensor<1x7xf32> {mesh.sharding = #mesh.shard<@m, [[], [1]]>}) -> tensor<7xf32> {
  %y = tensor.collapse_shape %x [[0, 1]] : tensor<1x7xf32> into tensor<7xf32>
  return %y : tensor<7xf32>
}

// CHECK-LABEL: func @softmax_splits_its_other_dimensions
// CHECK-NOT:     mesh.all
// CHECK:         linalg.softmax dimension(1) ins(%{{.+}} : tensor<2x5xf32>)
func.func @softmax_splits_its_other_dimensions(
    %x: tensor<4x5xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>}) -> tensor<4x5xf32> {
  %empty = tensor.empty() : tensor<4x5xf32>
  %y = linalg.softmax dimension(1) ins(%x : tensor<4x5xf32>) outs(%empty : tensor<4x5xf32>)
      -> tensor<4x5xf32>
  return %y : tensor<4x5xf32>
}
