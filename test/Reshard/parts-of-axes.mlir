// Where a plan needs part of an axis, a second cluster names the same devices
// with that axis factored.
//
// RUN: mesh-opt %s --mesh-partition | FileCheck %s --implicit-check-not=mesh_axes

mesh.cluster @m(shape = 2x4, names = ["x", "y"])

// Half of y moves to the rows, and a permute puts the shards in order.
// CHECK-LABEL: func @axes_of_different_sizes_trade_places
// CHECK:         %[[MOVED:.+]] = mesh.all_to_all %arg0 on @m_2x2x2 mesh_axes = [2] split_axis = 0 concat_axis = 1
// CHECK:         mesh.permute %[[MOVED]] on @m_2x2x2 mesh_axes = [1, 0] source_axes = [0, 1]
func.func @axes_of_different_sizes_trade_places(
    %v: tensor<8x8xf32> {mesh.sharding = #mesh.shard<@m, [[0], [1]]>})
    -> (tensor<8x8xf32> {mesh.sharding = #mesh.shard<@m, [[1], [0]]>}) {
  return %v : tensor<8x8xf32>
}

// CHECK-LABEL: func @two_axes_move_in_one_all_to_all
// CHECK:         mesh.all_to_all %arg0 on @m mesh_axes = [0, 1] split_axis = 1 concat_axis = 0
func.func @two_axes_move_in_one_all_to_all(
    %v: tensor<8x8xf32> {mesh.sharding = #mesh.shard<@m, [[0, 1]]>})
    -> (tensor<8x8xf32> {mesh.sharding = #mesh.shard<@m, [[], [0, 1]]>}) {
  return %v : tensor<8x8xf32>
}

// y has nothing to do, so each of its devices reduces a quarter.
// CHECK-LABEL: func @idle_devices_share_a_reduction
// CHECK:         %[[QUARTER:.+]] = mesh.all_slice %arg0 on @m mesh_axes = [1]
// CHECK:         mesh.all_reduce %[[QUARTER]] on @m mesh_axes = [0] {{.*}} : tensor<16xf32>
func.func @idle_devices_share_a_reduction(
    %v: tensor<64xf32> {mesh.sharding = #mesh.shard<@m, [[]], partial = sum[0]>})
    -> (tensor<64xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>}) {
  return %v : tensor<64xf32>
}
