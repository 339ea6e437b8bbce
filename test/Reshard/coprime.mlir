// Halves and thirds of a dimension do not nest, so x cannot simply hand its
// digit to y. Plans go through sixths, which both can be made of, or send each
// block straight to its owner.
//
// RUN: mesh-opt %s --mesh-partition | FileCheck %s --implicit-check-not=mesh_axes

mesh.cluster @m(shape = 2x3, names = ["x", "y"])

// Slice to sixths, put them in y's order, and join pairs. No device holds more
// than its old or its new shard.
// CHECK-LABEL: func @halves_become_thirds
// CHECK:         %[[SIXTH:.+]] = mesh.all_slice %arg0 on @m mesh_axes = [1]
// CHECK:         %[[MOVED:.+]] = mesh.permute %[[SIXTH]] on @m mesh_axes = [1, 0] source_axes = [0, 1]
// CHECK:         %[[R:.+]] = mesh.all_gather %[[MOVED]] on @m mesh_axes = [0]
// CHECK:         return %[[R]] : tensor<4xf32>
func.func @halves_become_thirds(
    %v: tensor<12xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>})
    -> (tensor<12xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>}) {
  return %v : tensor<12xf32>
}

// Only the fastest digit can leave such a dimension, so a permute first makes x
// hold that. The columns are uneven, so there are no blocks to send straight.
// CHECK-LABEL: func @the_slow_axis_moves_inward_to_leave
// CHECK:         mesh.permute %{{.+}} on @m mesh_axes = [1, 0] source_axes = [0, 1]
// CHECK:         %[[R:.+]] = mesh.all_to_all %{{.+}} on @m mesh_axes = [0] split_axis = 1 concat_axis = 0
// CHECK:         return %[[R]]
func.func @the_slow_axis_moves_inward_to_leave(
    %v: tensor<12x7xf32> {mesh.sharding = #mesh.shard<@m, [[0, 1]]>})
    -> (tensor<12x7xf32> {mesh.sharding = #mesh.shard<@m, [[1], [0]]>}) {
  return %v : tensor<12x7xf32>
}

// Both shards are 6 single elements, and no collective has to carry one twice.
// CHECK-LABEL: func @coprime_axes_trade_dimensions
// CHECK-COUNT-6: mesh.permute %{{.+}} on @m mesh_axes = [0, 1] pairs = {{.*}} -> tensor<1x1xf32>
// CHECK:         return %{{.+}} : tensor<2x3xf32>
func.func @coprime_axes_trade_dimensions(
    %v: tensor<6x6xf32> {mesh.sharding = #mesh.shard<@m, [[0], [1]]>})
    -> (tensor<6x6xf32> {mesh.sharding = #mesh.shard<@m, [[1], [0]]>}) {
  return %v : tensor<6x6xf32>
}

// Sixths of 2 rows would be mostly padding. Gathering the rows moves less.
// CHECK-LABEL: func @a_short_dimension_is_gathered_instead
// CHECK:         %[[ALL:.+]] = mesh.all_gather %arg0 on @m mesh_axes = [0]
// CHECK:         %[[PADDED:.+]] = tensor.insert_slice %[[ALL]] {{.*}} into tensor<3x5xf32>
// CHECK:         %[[R:.+]] = mesh.all_slice %[[PADDED]] on @m mesh_axes = [1]
// CHECK:         return %[[R]]
func.func @a_short_dimension_is_gathered_instead(
    %v: tensor<2x5xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>})
    -> (tensor<2x5xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>}) {
  return %v : tensor<2x5xf32>
}
