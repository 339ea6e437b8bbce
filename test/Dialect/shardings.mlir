// RUN: mesh-opt %s --verify-roundtrip | FileCheck %s

mesh.cluster @m(shape = 2x3x?x1)
#rows = #mesh.shard<@m, [[0]]>

// CHECK-LABEL: func @annotations
func.func @annotations(%x: tensor<7x4xi32>, %scalar: tensor<f32>) {
  // CHECK-NEXT{LITERAL}: to <@m, [[]]> :
  %0 = mesh.shard %scalar to <@m, [[]]> : tensor<f32>
  // CHECK-NEXT{LITERAL}: to <@m, [[1, 0], []]> annotate_for_users :
  %1 = mesh.shard %x to <@m, [[1, 0], []]> annotate_for_users : tensor<7x4xi32>
  // CHECK-NEXT{LITERAL}: to <@m, [[], [2]], partial = sum[1, 0]> :
  %2 = mesh.shard %x to <@m, [[], [2]], partial = sum [1, 0]> : tensor<7x4xi32>
  // CHECK-NEXT{LITERAL}: to <@m, [[]], partial = bitwise_or[0], reduced = [3, 1]> :
  %3 = mesh.shard %x to <@m, [[]], partial = bitwise_or[0], reduced = [3, 1]> : tensor<7x4xi32>
  // CHECK-NEXT{LITERAL}: to <@m, [[0]], reduced = [1]> :
  %4 = mesh.shard %x to <@m, [[0]], reduced = [1]> : tensor<7x4xi32>
  // CHECK-NEXT{LITERAL}: to <@m, [[0]]> :
  %5 = mesh.shard %x to #rows : tensor<7x4xi32>
  // CHECK-NEXT{LITERAL}: to <@m, [[0]]> annotate_for_users :
  %6 = mesh.shard %x to #mesh.shard<@m, [[0]]> annotate_for_users : tensor<7x4xi32>
  return
}

// CHECK{LITERAL}: @encoding(tensor<4x8xf32, #mesh.shard<@m, [[0]], partial = generic[1]>>)
func.func private @encoding(tensor<4x8xf32, #mesh.shard<@m, [[0]], partial = generic[1]>>)

// CHECK{LITERAL}: @per_device(tensor<4xi8> {mesh.global_type = tensor<7xi8>, mesh.sharding = #mesh.shard<@m, [[0]]>, mesh.unsigned})
// CHECK-SAME: attributes {mesh.per_device = @m}
func.func private @per_device(
    tensor<4xi8> {mesh.global_type = tensor<7xi8>, mesh.sharding = #rows, mesh.unsigned})
    attributes {mesh.per_device = @m}

// CHECK: @manual_types
// CHECK-SAME: a = #mesh.manual_type<>, b = #mesh.manual_type<varying = [0, 2], reduced = [1]>
func.func private @manual_types() attributes {
  a = #mesh.manual_type<>, b = #mesh.manual_type<reduced = [1], varying = [0, 2]>}

// CHECK-LABEL: func @manual(
// CHECK-SAME: %[[X:[^:]+]]:
func.func @manual(%x: tensor<6x4xf32>) -> tensor<3x4xf32> {
  // CHECK-NEXT{LITERAL}: mesh.manual on @m manual_axes = [0] in_shardings = [<@m, [[0, 1]]>] out_shardings = [<@m, [[]], partial = sum[0]>]
  // CHECK-SAME: (%[[BLOCK:.+]]: tensor<3x4xf32> = %[[X]]) {
  // CHECK-NEXT:   %[[ADDEND:.+]] = mesh.pcast %[[BLOCK]] on @m mesh_axes = [0] to <unreduced> : tensor<3x4xf32>
  // CHECK-NEXT:   mesh.yield %[[ADDEND]] : tensor<3x4xf32>
  // CHECK-NEXT: } : (tensor<6x4xf32>) -> tensor<3x4xf32>
  %0 = mesh.manual on @m manual_axes = [0] in_shardings = [#mesh.shard<@m, [[0, 1]]>]
      out_shardings = [<@m, [[]], partial = sum[0]>] (%block: tensor<3x4xf32> = %x) {
    %addend = mesh.pcast %block on @m mesh_axes = [0] to <unreduced> : tensor<3x4xf32>
    mesh.yield %addend : tensor<3x4xf32>
  } : (tensor<6x4xf32>) -> tensor<3x4xf32>
  return %0 : tensor<3x4xf32>
}
