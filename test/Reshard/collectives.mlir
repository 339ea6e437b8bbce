// One collective for each way in which an axis can change its place.
//
// RUN: mesh-opt %s --mesh-partition | FileCheck %s --implicit-check-not=mesh_axes

mesh.cluster @m(shape = 2x3, names = ["x", "y"])

// Each device keeps its part of what it has.
// CHECK-LABEL: func @splitting_is_local
// CHECK:         %[[R:.+]] = mesh.all_slice %arg0 on @m mesh_axes = [1] slice_axis = 0
// CHECK:         return %[[R]] : tensor<2x4xf32>
func.func @splitting_is_local(
    %v: tensor<6x4xf32> {mesh.sharding = #mesh.shard<@m, [[]]>})
    -> (tensor<6x4xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>}) {
  return %v : tensor<6x4xf32>
}

// CHECK-LABEL: func @dropping_an_axis_gathers
// CHECK:         %[[R:.+]] = mesh.all_gather %arg0 on @m mesh_axes = [1] gather_axis = 0
// CHECK:         return %[[R]] : tensor<6x4xf32>
func.func @dropping_an_axis_gathers(
    %v: tensor<6x4xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>})
    -> (tensor<6x4xf32> {mesh.sharding = #mesh.shard<@m, [[]]>}) {
  return %v : tensor<6x4xf32>
}

// The shards over y are neighbours within a shard over x.
// CHECK-LABEL: func @only_the_minor_axis_is_gathered
// CHECK:         %[[R:.+]] = mesh.all_gather %arg0 on @m mesh_axes = [1] gather_axis = 0
// CHECK:         return %[[R]] : tensor<6xf32>
func.func @only_the_minor_axis_is_gathered(
    %v: tensor<12xf32> {mesh.sharding = #mesh.shard<@m, [[0, 1]]>})
    -> (tensor<12xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>}) {
  return %v : tensor<12xf32>
}

// CHECK-LABEL: func @moving_an_axis_is_an_all_to_all
// CHECK:         %[[R:.+]] = mesh.all_to_all %arg0 on @m mesh_axes = [1] split_axis = 1 concat_axis = 0
// CHECK:         return %[[R]] : tensor<6x3xf32>
func.func @moving_an_axis_is_an_all_to_all(
    %v: tensor<6x9xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>})
    -> (tensor<6x9xf32> {mesh.sharding = #mesh.shard<@m, [[], [1]]>}) {
  return %v : tensor<6x9xf32>
}

// CHECK-LABEL: func @a_pending_sum_is_reduced
// CHECK:         %[[R:.+]] = mesh.all_reduce %arg0 on @m mesh_axes = [0]
// CHECK:         return %[[R]]
func.func @a_pending_sum_is_reduced(
    %v: tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[]], partial = sum[0]>})
    -> (tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[]]>}) {
  return %v : tensor<6xf32>
}

// Half the bytes of an all_reduce and a slice.
// CHECK-LABEL: func @a_pending_maximum_is_scattered_to_a_split_user
// CHECK:         %[[R:.+]] = mesh.reduce_scatter %arg0 on @m mesh_axes = [1] reduction = <max> scatter_axis = 0
// CHECK:         return %[[R]] : tensor<2xf32>
func.func @a_pending_maximum_is_scattered_to_a_split_user(
    %v: tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[]], partial = max[1]>})
    -> (tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>}) {
  return %v : tensor<6xf32>
}

// The slice makes the gather a third as large.
// CHECK-LABEL: func @shards_shrink_first_and_grow_last
// CHECK:         %[[SMALL:.+]] = mesh.all_slice %arg0 on @m mesh_axes = [1] slice_axis = 1
// CHECK:         mesh.all_gather %[[SMALL]] on @m mesh_axes = [0] {{.*}} : tensor<2x3xf32> -> tensor<4x3xf32>
func.func @shards_shrink_first_and_grow_last(
    %v: tensor<4x9xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>})
    -> (tensor<4x9xf32> {mesh.sharding = #mesh.shard<@m, [[], [1]]>}) {
  return %v : tensor<4x9xf32>
}

// The same six shards are wanted, by other devices.
// CHECK-LABEL: func @reordering_axes_is_a_permute
// CHECK:         mesh.permute %arg0 on @m mesh_axes = [1, 0] source_axes = [0, 1]
func.func @reordering_axes_is_a_permute(
    %v: tensor<12xf32> {mesh.sharding = #mesh.shard<@m, [[0, 1]]>})
    -> (tensor<12xf32> {mesh.sharding = #mesh.shard<@m, [[1, 0]]>}) {
  return %v : tensor<12xf32>
}

// The others contribute the identity.
// CHECK-LABEL: func @a_copy_becomes_a_sum_on_one_device
// CHECK:         %[[X:.+]] = mesh.process_multi_index on @m axes = [0]
// CHECK:         %[[FIRST:.+]] = arith.cmpi eq, %[[X]], %c0
// CHECK:         %[[ZERO:.+]] = arith.constant -0.0
// CHECK:         arith.select %[[FIRST]], %in, %[[ZERO]]
func.func @a_copy_becomes_a_sum_on_one_device(
    %v: tensor<4xf32> {mesh.sharding = #mesh.shard<@m, [[]]>})
    -> (tensor<4xf32> {mesh.sharding = #mesh.shard<@m, [[]], partial = sum[0]>}) {
  return %v : tensor<4xf32>
}

// CHECK-LABEL: func @a_copy_is_its_own_maximum
// CHECK:         return %arg0
func.func @a_copy_is_its_own_maximum(
    %v: tensor<4xf32> {mesh.sharding = #mesh.shard<@m, [[]]>})
    -> (tensor<4xf32> {mesh.sharding = #mesh.shard<@m, [[]], partial = max[0]>}) {
  return %v : tensor<4xf32>
}
