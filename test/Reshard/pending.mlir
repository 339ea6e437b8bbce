// Along a partial axis, each device holds one term of the value. A plan reduces
// while the shard is at its smallest, and only over the axes that it must.
//
// RUN: mesh-opt %s --mesh-partition | FileCheck %s --implicit-check-not=mesh_axes

mesh.cluster @m(shape = 2x3, names = ["x", "y"])

// CHECK-LABEL: func @two_axes_are_reduced_at_once
// CHECK:         %[[R:.+]] = mesh.all_reduce %arg0 on @m mesh_axes = [0, 1]
// CHECK:         return %[[R]]
func.func @two_axes_are_reduced_at_once(
    %v: tensor<5xf32> {mesh.sharding = #mesh.shard<@m, [[]], partial = sum[0, 1]>})
    -> (tensor<5xf32> {mesh.sharding = #mesh.shard<@m, [[]]>}) {
  return %v : tensor<5xf32>
}

// CHECK-LABEL: func @one_axis_stays_pending
// CHECK:         %[[R:.+]] = mesh.all_reduce %arg0 on @m mesh_axes = [0]
// CHECK:         return %[[R]]
func.func @one_axis_stays_pending(
    %v: tensor<5xf32> {mesh.sharding = #mesh.shard<@m, [[]], partial = sum[0, 1]>})
    -> (tensor<5xf32> {mesh.sharding = #mesh.shard<@m, [[]], partial = sum[1]>}) {
  return %v : tensor<5xf32>
}

// Gathering each term gives the terms of the gathered value.
// CHECK-LABEL: func @a_sum_stays_pending_through_a_gather
// CHECK:         %[[R:.+]] = mesh.all_gather %arg0 on @m mesh_axes = [1]
// CHECK:         return %[[R]]
func.func @a_sum_stays_pending_through_a_gather(
    %v: tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[1]], partial = sum[0]>})
    -> (tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[]], partial = sum[0]>}) {
  return %v : tensor<6xf32>
}

// The all_reduce moves 3 elements. After the gather it would move 9.
// CHECK-LABEL: func @the_shard_is_reduced_before_it_grows
// CHECK:         %[[SUM:.+]] = mesh.all_reduce %arg0 on @m mesh_axes = [0] {{.*}}tensor<3xf32>
// CHECK:         %[[R:.+]] = mesh.all_gather %[[SUM]] on @m mesh_axes = [1]
// CHECK:         return %[[R]]
func.func @the_shard_is_reduced_before_it_grows(
    %v: tensor<9xf32> {mesh.sharding = #mesh.shard<@m, [[1]], partial = sum[0]>})
    -> (tensor<9xf32> {mesh.sharding = #mesh.shard<@m, [[]]>}) {
  return %v : tensor<9xf32>
}

// Likewise: the scatter over y leaves a third for x to reduce.
// CHECK-LABEL: func @a_scatter_comes_before_the_all_reduce
// CHECK:         %[[THIRD:.+]] = mesh.reduce_scatter %arg0 on @m mesh_axes = [1]
// CHECK:         %[[R:.+]] = mesh.all_reduce %[[THIRD]] on @m mesh_axes = [0]
// CHECK:         return %[[R]] : tensor<3xf32>
func.func @a_scatter_comes_before_the_all_reduce(
    %v: tensor<9xf32> {mesh.sharding = #mesh.shard<@m, [[]], partial = sum[0, 1]>})
    -> (tensor<9xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>}) {
  return %v : tensor<9xf32>
}

// A group's order says which member gets which piece, so no permute follows.
// CHECK-LABEL: func @two_axes_are_scattered_in_the_order_wanted
// CHECK:         %[[R:.+]] = mesh.reduce_scatter %arg0 on @m mesh_axes = [1, 0]
// CHECK:         return %[[R]] : tensor<2xf32>
func.func @two_axes_are_scattered_in_the_order_wanted(
    %v: tensor<12xf32> {mesh.sharding = #mesh.shard<@m, [[]], partial = sum[0, 1]>})
    -> (tensor<12xf32> {mesh.sharding = #mesh.shard<@m, [[1, 0]]>}) {
  return %v : tensor<12xf32>
}

// CHECK-LABEL: func @an_uneven_sum_is_padded_and_scattered
// CHECK:         %[[PADDED:.+]] = tensor.insert_slice %arg0 {{.*}} : tensor<7xf32> into tensor<9xf32>
// CHECK:         %[[R:.+]] = mesh.reduce_scatter %[[PADDED]] on @m mesh_axes = [1]
// CHECK:         return %[[R]] : tensor<3xf32>
func.func @an_uneven_sum_is_padded_and_scattered(
    %v: tensor<7xf32> {mesh.sharding = #mesh.shard<@m, [[]], partial = sum[1]>})
    -> (tensor<7xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>}) {
  return %v : tensor<7xf32>
}

// The same axis is partial on both sides, but the terms of a maximum are not
// those of a sum.
// CHECK-LABEL: func @a_maximum_is_settled_before_it_becomes_a_sum
// CHECK:         %[[MAX:.+]] = mesh.all_reduce %arg0 on @m mesh_axes = [0] reduction = <max>
// CHECK:         %[[ZERO:.+]] = arith.constant 0 : i32
// CHECK:         linalg.generic {{.*}} ins(%[[MAX]] :
// CHECK:           arith.select %{{.+}}, %in, %[[ZERO]]
func.func @a_maximum_is_settled_before_it_becomes_a_sum(
    %v: tensor<5xi32> {mesh.sharding = #mesh.shard<@m, [[]], partial = max[0]>})
    -> (tensor<5xi32> {mesh.sharding = #mesh.shard<@m, [[]], partial = sum[0]>}) {
  return %v : tensor<5xi32>
}

// Nothing is sent: each device writes its shard among zeros. They are negative,
// since x + -0.0 is x even for x = -0.0.
// CHECK-LABEL: func @a_shard_becomes_a_term
// CHECK:         %[[ZERO:.+]] = arith.constant -0.0
// CHECK:         %[[ZEROS:.+]] = linalg.fill ins(%[[ZERO]] : f32)
// CHECK:         %[[Y:.+]] = mesh.process_multi_index on @m axes = [1]
// CHECK:         %[[START:.+]] = arith.muli %[[Y]], %c2
// CHECK:         tensor.insert_slice %arg0 into %[[ZEROS]][%[[START]]] [2] [1]
func.func @a_shard_becomes_a_term(
    %v: tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>})
    -> (tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[]], partial = sum[1]>}) {
  return %v : tensor<6xf32>
}

// The first device keeps the value, and the others hold the identity.
// CHECK-LABEL: func @a_copy_becomes_a_factor
// CHECK:         %[[FIRST:.+]] = arith.cmpi eq
// CHECK:         %[[ONE:.+]] = arith.constant 1 : i32
// CHECK:           arith.select %[[FIRST]], %in, %[[ONE]]
func.func @a_copy_becomes_a_factor(
    %v: tensor<5xi32> {mesh.sharding = #mesh.shard<@m, [[]]>})
    -> (tensor<5xi32> {mesh.sharding = #mesh.shard<@m, [[]], partial = product[0]>}) {
  return %v : tensor<5xi32>
}
