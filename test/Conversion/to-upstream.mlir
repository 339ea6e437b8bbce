// RUN: mesh-opt %s --split-input-file --verify-diagnostics --mesh-to-upstream --canonicalize --cse \
// RUN:   | FileCheck %s --implicit-check-not='mesh.'

// CHECK: shard.grid @m(shape = 2x3) {meshir.axis_names = ["x", "y"]}
mesh.cluster @m(shape = 2x3, names = ["x", "y"])

// CHECK-LABEL: func @a_signature_is_recorded
// CHECK-SAME:    %[[X:[^:]+]]: tensor<3xf32> {meshir.global_type = tensor<5xf32>, meshir.sharding = {grid = @m, partial_axes = array<i16: 1>, reduction = "max", split_axes = [array<i16: 0>]}}
// CHECK-SAME:    attributes {meshir.per_device = @m}
// CHECK-NEXT:    %[[ALL:.+]] = shard.all_reduce %[[X]] on @m grid_axes = [1] reduction = max
// CHECK-NEXT:    return %[[ALL]]
func.func @a_signature_is_recorded(%x: tensor<3xf32> {mesh.global_type = tensor<5xf32>,
    mesh.sharding = #mesh.shard<@m, [[0]], partial = max[1]>}) -> tensor<3xf32>
    attributes {mesh.per_device = @m} {
  %all = mesh.all_reduce %x on @m mesh_axes = [1] reduction = <max> : tensor<3xf32> -> tensor<3xf32>
  return %all : tensor<3xf32>
}

// CHECK-LABEL: func @only_the_root_keeps_a_gather
// CHECK:         %[[ALL:.+]] = shard.gather %{{.+}} on @m grid_axes = [1] gather_axis = 0 root = {{.}}%[[ROOT:[a-z0-9]+]]{{.}} :
// CHECK:         %[[OWN:.+]] = shard.process_multi_index on @m axes = [1]
// CHECK:         %[[IS_ROOT:.+]] = arith.cmpi eq, %[[OWN]], %[[ROOT]]
// CHECK:         %[[ZEROS:.+]] = linalg.fill
// CHECK:         arith.select %[[IS_ROOT]], %[[ALL]], %[[ZEROS]]
func.func @only_the_root_keeps_a_gather(%x: tensor<2xi32>, %root: index) -> tensor<6xi32> {
  %all = mesh.gather %x on @m mesh_axes = [1] gather_axis = 0 root = [%root]
      : (tensor<2xi32>, index) -> tensor<6xi32>
  return %all : tensor<6xi32>
}

// CHECK-LABEL: func @a_ring_does_not_deadlock
// CHECK:         %[[UP:.+]] = arith.cmpi sgt, %[[TARGET:[^,]+]], %[[RANK:[^ ]+]]
// CHECK-NEXT:    scf.if %[[UP]]
// CHECK:           mpi.send(%[[OUT:[^,]+]],
// CHECK:           mpi.recv(%[[IN:[^,]+]],
// CHECK:         %[[DOWN:.+]] = arith.cmpi ult, %[[TARGET]], %[[RANK]]
// CHECK-NEXT:    scf.if %[[DOWN]]
// CHECK:           mpi.send(%[[OUT]],
// CHECK:         bufferization.to_tensor %[[IN]]
func.func @a_ring_does_not_deadlock(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = mesh.permute %x on @m mesh_axes = [1] pairs = [[0, 1], [1, 2], [2, 0]]
      : tensor<2xf32> -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// CHECK-LABEL: func @a_global_function_keeps_its_annotations
// CHECK:         %[[ROWS:.+]] = shard.sharding @m split_axes = {{\[\[}}0]]
// CHECK:         %[[SPLIT:.+]] = shard.shard %{{.+}} to %[[ROWS]] :
// CHECK:         %[[COLUMNS:.+]] = shard.sharding @m split_axes = {{\[\[}}], [1]]
// CHECK:         shard.shard %[[SPLIT]] to %[[COLUMNS]] annotate_for_users
func.func @a_global_function_keeps_its_annotations(
    %x: tensor<4x6xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>}) -> tensor<4x6xf32> {
  %y = mesh.shard %x to <@m, [[], [1]]> annotate_for_users : tensor<4x6xf32>
  return %y : tensor<4x6xf32>
}

// -----

// CHECK-NOT:   shard.grid
// CHECK-LABEL: func @one_device_needs_no_grid
// CHECK-SAME:    (%[[X:[^:]+]]: tensor<3xf32>) -> (tensor<3xf32>, index) {
// CHECK-NEXT:    %[[ZERO:.+]] = arith.constant 0
// CHECK-NEXT:    return %[[X]], %[[ZERO]]
mesh.cluster @one(shape = 1x1)
func.func @one_device_needs_no_grid(%x: tensor<3xf32> {mesh.global_type = tensor<3xf32>,
    mesh.sharding = #mesh.shard<@one, [[0]]>}) -> (tensor<3xf32>, index)
    attributes {mesh.per_device = @one} {
  %all = mesh.all_reduce %x on @one mesh_axes = [1] : tensor<3xf32> -> tensor<3xf32>
  %index = mesh.process_linear_index on @one : index
  return %all, %index : tensor<3xf32>, index
}

// -----

mesh.cluster @m(shape = 2)
func.func @a_pending_sum(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{upstream's shardings have no partial or reduced axes}}
  %y = mesh.shard %x to <@m, [[]], partial = sum[0]> : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

mesh.cluster @m(shape = 2)
func.func @a_manual_region(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{upstream has no manual regions; run --mesh-spmd first}}
  %y = mesh.manual on @m manual_axes = [0] in_shardings = [<@m, [[0]]>]
      out_shardings = [<@m, [[0]]>] (%block: tensor<2xf32> = %x) {
    mesh.yield %block : tensor<2xf32>
  } : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// expected-error @+1 {{upstream cannot read #mesh.partial<max>}}
func.func private @an_attribute_under_another_name() attributes {kind = #mesh.partial<max>}
