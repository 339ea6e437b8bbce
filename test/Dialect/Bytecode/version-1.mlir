// version-1.mlirbc is this module as the first release wrote it. Never write it
// again: it shows that old files still load.
// RUN: mesh-opt %s -o %t.expected
// RUN: mesh-opt %S/version-1.mlirbc -o %t.actual
// RUN: diff %t.expected %t.actual

// This one is a cluster alone, with its version changed to 99.
// RUN: not mesh-opt %S/version-99.mlirbc 2>&1 | FileCheck %s
// CHECK: the file has version 99 of the mesh dialect, but this release reads up to

!t = tensor<6xf32>
mesh.cluster @m(shape = 2x3x?, names = ["x", "y", "z"])

func.func @per_device(%x: !t {mesh.global_type = tensor<11xf32>, mesh.sharding = #mesh.shard<@m, [[0]]>})
    attributes {mesh.per_device = @m} {
  %size = mesh.cluster_shape @m axes = [1] : index
  %i = mesh.process_multi_index on @m axes = [0] : index
  %linear = mesh.process_linear_index on @m : index
  %wrapped = mesh.wrap_index %linear, %size : index
  %0 = mesh.all_gather %x on @m mesh_axes = [0] gather_axis = 0 : !t -> tensor<12xf32>
  %1 = mesh.all_reduce %x on @m mesh_axes = [1, 0] reduction = <max> : !t -> tensor<6xf64>
  %2 = mesh.all_slice %x on @m mesh_axes = [1] slice_axis = 0 : !t -> tensor<2xf32>
  %3 = mesh.all_to_all %x on @m mesh_axes = [0] split_axis = 0 concat_axis = 0 : !t -> !t
  %4 = mesh.broadcast %x on @m mesh_axes = [0, 1] root = [%i, 2] : (!t, index) -> !t
  %5 = mesh.gather %x on @m mesh_axes = [2] gather_axis = 0 root = [7] : (!t) -> tensor<?xf32>
  %6 = mesh.permute %x on @m mesh_axes = [1] pairs = [[0, 2]] : !t -> !t
  %7 = mesh.permute %x on @m mesh_axes = [0, 1] source_axes = [1, 0] : !t -> !t
  %8 = mesh.recv %x on @m mesh_axes = [0] source = [1] : (!t) -> !t
  %9 = mesh.reduce %x on @m mesh_axes = [0] reduction = <product> root = [1] : (!t) -> !t
  %10 = mesh.reduce_scatter %x on @m mesh_axes = [0] scatter_axis = 0 : !t -> tensor<3xf32>
  %11 = mesh.scatter %x on @m mesh_axes = [1] scatter_axis = 0 root = [2] : (!t) -> tensor<2xf32>
  %12 = mesh.send %x on @m mesh_axes = [0] destination = [%i] : (!t, index) -> !t
  %13 = mesh.shift %x on @m mesh_axes = [1] shift_axis = 1 offset = -1 rotate : !t -> !t
  return
}

func.func @global(%x: !t, %acc: tensor<f32>) attributes {test.type = #mesh.manual_type<varying = [0]>} {
  %0 = mesh.shard %x to <@m, [[0]], partial = min[1], reduced = [2]> annotate_for_users : !t
  %1 = mesh.matmul %x, %x, %acc contracting = [0] x [0] : (!t, !t, tensor<f32>) -> tensor<f32>
  %2 = mesh.manual on @m manual_axes = [0] in_shardings = [<@m, [[]]>] out_shardings = [<@m, [[0]]>]
      (%whole: !t = %x) {
    %own = mesh.pcast %whole on @m mesh_axes = [0] to <varying> : !t
    mesh.yield %own : !t
  } : (!t) -> tensor<12xf32>
  return
}
