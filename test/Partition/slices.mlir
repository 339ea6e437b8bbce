// RUN: mesh-opt %s --mesh-spmd | FileCheck %s --implicit-check-not=mesh_axes

mesh.cluster @m(shape = 2x3, names = ["x", "y"])

// CHECK-LABEL: func @a_slice_of_whole_dimensions_is_local
// CHECK:         tensor.extract_slice %arg0[0, 2] [2, 3] [1, 1]
func.func @a_slice_of_whole_dimensions_is_local(
    %v: tensor<6x8xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>})
    -> (tensor<6x3xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>}) {
  %0 = tensor.extract_slice %v[0, 2] [6, 3] [1, 1] : tensor<6x8xf32> to tensor<6x3xf32>
  return %0 : tensor<6x3xf32>
}

// CHECK-LABEL: func @a_stride_that_divides_the_shards_is_local
// CHECK:         tensor.extract_slice %arg0[1] [4] [2]
func.func @a_stride_that_divides_the_shards_is_local(
    %v: tensor<24xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>})
    -> (tensor<12xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>}) {
  %0 = tensor.extract_slice %v[1] [12] [2] : tensor<24xf32> to tensor<12xf32>
  return %0 : tensor<12xf32>
}

// Each device needs the first element of the next.
// CHECK-LABEL: func @a_shifted_slice_moves_the_boundary
// CHECK:         %[[FIRST:.+]] = tensor.extract_slice %arg0[0] [1] [1]
// CHECK:         mesh.permute %[[FIRST]] on @m mesh_axes = [1] pairs = {{\[}}[1, 0], [2, 1]]
func.func @a_shifted_slice_moves_the_boundary(
    %v: tensor<30xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>})
    -> (tensor<29xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>}) {
  %0 = tensor.extract_slice %v[1] [29] [1] : tensor<30xf32> to tensor<29xf32>
  return %0 : tensor<29xf32>
}

// The others offer -inf, which leaves every bit of a float as it is.
// CHECK-LABEL: func @a_row_comes_from_the_device_that_has_it
// CHECK:         cf.assert {{.*}} out of bounds for size 30
// CHECK:         mesh.all_reduce {{.*}} on @m mesh_axes = [1] reduction = <max> {{.*}} : tensor<4xf32>
func.func @a_row_comes_from_the_device_that_has_it(
    %v: tensor<30x4xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>},
    %row: index)
    -> (tensor<4xf32> {mesh.sharding = #mesh.shard<@m, [[]]>}) {
  %0 = tensor.extract_slice %v[%row, 0] [1, 4] [1, 1] : tensor<30x4xf32> to tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: func @a_row_is_written_by_the_device_that_has_it
// CHECK:         cf.assert {{.*}} out of bounds for size 30
// CHECK:         tensor.extract_slice %arg0[%[[ROW:.+]], 0] [1, 4]
// CHECK:           arith.select
// CHECK:         tensor.insert_slice {{.*}} into %arg0[%[[ROW]], 0] [1, 4]
func.func @a_row_is_written_by_the_device_that_has_it(
    %v: tensor<30x4xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>},
    %new: tensor<4xf32> {mesh.sharding = #mesh.shard<@m, [[]]>},
    %row: index)
    -> (tensor<30x4xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>}) {
  %0 = tensor.insert_slice %new into %v[%row, 0] [1, 4] [1, 1]
      : tensor<4xf32> into tensor<30x4xf32>
  return %0 : tensor<30x4xf32>
}

// CHECK-LABEL: func @padding_a_whole_dimension_is_local
// CHECK:         tensor.pad %arg0 low[0, 1] high[0, 2]
// CHECK:         tensor<2x4xf32> to tensor<2x7xf32>
func.func @padding_a_whole_dimension_is_local(
    %v: tensor<6x4xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>},
    %fill: f32)
    -> (tensor<6x7xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>}) {
  %0 = tensor.pad %v low[0, 1] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %fill : f32
  } : tensor<6x4xf32> to tensor<6x7xf32>
  return %0 : tensor<6x7xf32>
}

// Shards of 10 become shards of 11, which start one element earlier.
// CHECK-LABEL: func @padding_a_split_dimension_moves_the_cuts
// CHECK:         mesh.permute {{.*}} on @m mesh_axes = [1] pairs = {{\[}}[2, 1]] {{.*}} : tensor<1xf32>
// CHECK:         return {{.*}} : tensor<11xf32>
func.func @padding_a_split_dimension_moves_the_cuts(
    %v: tensor<30xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>},
    %fill: f32)
    -> (tensor<33xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>}) {
  %0 = tensor.pad %v low[1] high[2] {
  ^bb0(%i: index):
    tensor.yield %fill : f32
  } : tensor<30xf32> to tensor<33xf32>
  return %0 : tensor<33xf32>
}

// CHECK-LABEL: func @joining_along_a_whole_dimension_is_local
// CHECK:         tensor.concat dim(1) %arg0, %arg1 : (tensor<2x2xf32>, tensor<2x3xf32>)
func.func @joining_along_a_whole_dimension_is_local(
    %a: tensor<6x2xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>},
    %b: tensor<6x3xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>})
    -> (tensor<6x5xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>}) {
  %0 = tensor.concat dim(1) %a, %b : (tensor<6x2xf32>, tensor<6x3xf32>) -> tensor<6x5xf32>
  return %0 : tensor<6x5xf32>
}
