// An axis of size 1 splits nothing and has one term, so no plan mentions it.
//
// RUN: mesh-opt %s --mesh-partition | FileCheck %s --implicit-check-not=mesh_axes

mesh.cluster @m(shape = 1x3, names = ["x", "y"])

// CHECK-LABEL: func @moving_it_is_free
// CHECK:         return %arg0
func.func @moving_it_is_free(
    %v: tensor<4x6xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>})
    -> (tensor<4x6xf32> {mesh.sharding = #mesh.shard<@m, [[], [0]]>}) {
  return %v : tensor<4x6xf32>
}

// CHECK-LABEL: func @its_place_does_not_matter
// CHECK:         return %arg0
func.func @its_place_does_not_matter(
    %v: tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[0, 1]]>})
    -> (tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[1, 0]]>}) {
  return %v : tensor<6xf32>
}

// CHECK-LABEL: func @a_sum_of_one_term_is_complete
// CHECK:         return %arg0
func.func @a_sum_of_one_term_is_complete(
    %v: tensor<4xf32> {mesh.sharding = #mesh.shard<@m, [[]], partial = sum[0]>})
    -> (tensor<4xf32> {mesh.sharding = #mesh.shard<@m, [[]]>}) {
  return %v : tensor<4xf32>
}

// CHECK-LABEL: func @it_is_left_out_of_a_group
// CHECK:         %[[R:.+]] = mesh.all_gather %arg0 on @m mesh_axes = [1] gather_axis = 0
// CHECK:         return %[[R]]
func.func @it_is_left_out_of_a_group(
    %v: tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[0, 1]]>})
    -> (tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[]]>}) {
  return %v : tensor<6xf32>
}
