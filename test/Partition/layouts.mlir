// RUN: mesh-opt %s --mesh-partition | FileCheck %s
// RUN: mesh-opt %s --mesh-partition --mesh-partition | FileCheck %s

mesh.cluster @m(shape = 2x3, names = ["x", "y"])

// CHECK-LABEL: func @signatures_record_the_global_types
// CHECK-SAME:    tensor<3x4xf32> {mesh.global_type = tensor<7x4xf32>, mesh.sharding = #mesh.shard<@m, {{\[\[}}1]]>}
// CHECK-SAME:    -> (tensor<3x4xf32> {mesh.global_type = tensor<7x4xf32>
// CHECK-SAME:    attributes {mesh.per_device = @m}
func.func @signatures_record_the_global_types(%v: tensor<7x4xf32, #mesh.shard<@m, [[1]]>>)
    -> tensor<7x4xf32, #mesh.shard<@m, [[1]]>> {
  return %v : tensor<7x4xf32, #mesh.shard<@m, [[1]]>>
}

// CHECK-LABEL: func @dropping_an_axis_gathers
// CHECK-SAME:    (%[[SHARD:[^:]+]]: tensor<2xf32>
// CHECK-NEXT:    %[[ALL:.+]] = mesh.all_gather %[[SHARD]] on @m mesh_axes = [1] gather_axis = 0
// CHECK-SAME:      mesh.reason = "constrained value is [y], needed [-]"
// CHECK-NEXT:    return %[[ALL]] : tensor<6xf32>
func.func @dropping_an_axis_gathers(%v: tensor<6xf32>) -> tensor<6xf32> {
  %split = mesh.shard %v to <@m, [[1]]> : tensor<6xf32>
  %whole = mesh.shard %split to <@m, [[]]> annotate_for_users : tensor<6xf32>
  return %whole : tensor<6xf32>
}

// CHECK-LABEL: func @moving_an_axis_exchanges
// CHECK-NEXT:    mesh.all_to_all %{{.+}} on @m mesh_axes = [1] split_axis = 1 concat_axis = 0
// CHECK-NEXT:    return
func.func @moving_an_axis_exchanges(%v: tensor<6x9xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>})
    -> (tensor<6x9xf32> {mesh.sharding = #mesh.shard<@m, [[], [1]]>}) {
  return %v : tensor<6x9xf32>
}

// CHECK-LABEL: func @reordering_axes_permutes
// CHECK-NEXT:    mesh.permute {{.*}} source_axes
// CHECK-NEXT:    return
func.func @reordering_axes_permutes(%v: tensor<12xf32> {mesh.sharding = #mesh.shard<@m, [[0, 1]]>})
    -> (tensor<12xf32> {mesh.sharding = #mesh.shard<@m, [[1, 0]]>}) {
  return %v : tensor<12xf32>
}

// CHECK-LABEL: func @splitting_a_pending_sum_scatters
// CHECK-NEXT:    mesh.reduce_scatter %{{.+}} on @m mesh_axes = [1] scatter_axis = 0
// CHECK-NEXT:    return
func.func @splitting_a_pending_sum_scatters(
    %v: tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[]], partial = sum[1]>})
    -> (tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>}) {
  return %v : tensor<6xf32>
}

// CHECK-LABEL: func @a_move_is_hoisted_out_of_a_loop
// CHECK:         mesh.all_gather
// CHECK-NEXT:    scf.for
// CHECK-NOT:     mesh.
func.func @a_move_is_hoisted_out_of_a_loop(
    %v: tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>}, %init: tensor<6xf32>, %n: index)
    -> tensor<6xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%carry = %init) -> tensor<6xf32> {
    %whole = mesh.shard %v to <@m, [[]]> annotate_for_users : tensor<6xf32>
    %next = arith.mulf %carry, %whole : tensor<6xf32>
    scf.yield %next : tensor<6xf32>
  }
  return %last : tensor<6xf32>
}
