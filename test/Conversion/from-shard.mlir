// RUN: mesh-opt %s --split-input-file --verify-diagnostics --mesh-from-upstream | FileCheck %s

// CHECK: mesh.cluster @g(shape = 2x3)
shard.grid @g(shape = 2x3)

// CHECK-LABEL: func @annotations
// CHECK-NEXT:    %[[A:.+]] = mesh.shard %arg0 to <@g, {{\[}}[1], [0]]> :
// CHECK-NEXT:    %[[B:.+]] = mesh.shard %arg1 to <@g, {{\[}}[1], [0]]> annotate_for_users :
// CHECK-NEXT:    %[[ROWS:.+]] = arith.constant 2
// CHECK-NEXT:    %[[COLUMNS:.+]] = arith.constant 4
// CHECK-NEXT:    return %[[A]], %[[B]], %[[ROWS]], %[[COLUMNS]]
func.func @annotations(%a: tensor<6x8xf32>, %b: tensor<6x8xf32>) -> (tensor<6x8xf32>, tensor<6x8xf32>, index, index) {
  %s = shard.sharding @g split_axes = [[1], [0]] : !shard.sharding
  %0 = shard.shard %a to %s : tensor<6x8xf32>
  %same = shard.get_sharding %0 : tensor<6x8xf32> -> !shard.sharding
  %1 = shard.shard %b to %same annotate_for_users : tensor<6x8xf32>
  %n:2 = shard.shard_shape dims = [6, 8] sharding = %s device = [0, 0] : index, index
  return %0, %1, %n#0, %n#1 : tensor<6x8xf32>, tensor<6x8xf32>, index, index
}

// CHECK-LABEL: func @rooted
func.func @rooted(%x: tensor<6xf32>, %root: index) {
  // CHECK-NEXT: mesh.broadcast %arg0 on @g mesh_axes = [1, 0] root = [%arg1, 1]
  %0 = shard.broadcast %x on @g grid_axes = [1, 0] root = [%root, 1] : (tensor<6xf32>, index) -> tensor<6xf32>
  // CHECK-NEXT: mesh.gather %arg0 on @g mesh_axes = [0] gather_axis = 0 root = [1]
  %1 = shard.gather %x on @g grid_axes = [0] gather_axis = 0 root = [1] : (tensor<6xf32>) -> tensor<12xf32>
  // CHECK-NEXT: mesh.scatter %arg0 on @g mesh_axes = [1] scatter_axis = 0 root = [2]
  %2 = shard.scatter %x on @g grid_axes = [1] scatter_axis = 0 root = [2] : (tensor<6xf32>) -> tensor<2xf32>
  // CHECK-NEXT: mesh.reduce %arg0 on @g mesh_axes = [1] reduction = <min> root = [0]
  %3 = shard.reduce %x on @g grid_axes = [1] reduction = min root = [0] : (tensor<6xf32>) -> tensor<6xf32>
  // CHECK-NEXT: mesh.send %arg0 on @g mesh_axes = [0] destination = [1]
  %4 = shard.send %x on @g grid_axes = [0] destination = [1] : (tensor<6xf32>) -> tensor<6xf32>
  // CHECK-NEXT: mesh.recv %arg0 on @g mesh_axes = [0] source = [0]
  %5 = shard.recv %x on @g grid_axes = [0] source = [0] : (tensor<6xf32>) -> tensor<6xf32>
  // CHECK-NEXT: mesh.all_slice %arg0 on @g mesh_axes = [1] slice_axis = 0
  %6 = shard.all_slice %x on @g grid_axes = [1] slice_axis = 0 : tensor<6xf32> -> tensor<2xf32>
  // CHECK-NEXT: mesh.cluster_shape @g axes = [1]
  %7 = shard.grid_shape @g axes = [1] : index
  // CHECK-NEXT: mesh.process_linear_index on @g
  %8 = shard.process_linear_index on @g : index
  return
}

// -----

shard.grid @g(shape = 2)
func.func @no_counterpart(%x: tensor<6xf32>, %buffer: memref<6xf32>, %given: !shard.sharding) -> !shard.sharding {
  // expected-error @below {{cannot convert 'shard.sharding': shards have no halos}}
  %halo = shard.sharding @g split_axes = [[0]] halo_sizes = [1, 1] : !shard.sharding
  // expected-error @below {{remove `sharded_dims_offsets`}}
  %offsets = shard.sharding @g split_axes = [[0]] sharded_dims_offsets = [0, 1, 6] : !shard.sharding
  // expected-error @below {{exchange them with mesh.shift}}
  %0 = shard.update_halo %x on @g split_axes = [[0]] halo_sizes = [1, 1] : tensor<6xf32>
  // expected-error @below {{known only at run time}}
  %1 = shard.shard %x to %given : tensor<6xf32>
  // expected-error @below {{collectives take tensors}}
  %2 = shard.all_reduce %buffer on @g grid_axes = [0] : memref<6xf32> -> memref<6xf32>
  // expected-error @below {{only shard.shard and shard.shard_shape can use a sharding}}
  return %halo : !shard.sharding
}

// -----

shard.grid @g(shape = 2)
func.func @uneven_shard_shape() {
  %s = shard.sharding @g split_axes = [[0]] : !shard.sharding
  // expected-error @below {{dimension 0 must be static and a multiple of 2}}
  %n = shard.shard_shape dims = [5] sharding = %s device = [0] : index
  return
}
