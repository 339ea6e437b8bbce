// RUN: mesh-opt %s --cse | FileCheck %s --check-prefix=CSE
// RUN: mesh-opt %s --control-flow-sink | FileCheck %s --check-prefix=SINK
// RUN: mesh-opt %s --loop-invariant-code-motion | FileCheck %s --check-prefix=LICM

mesh.cluster @m(shape = 2x3)
!t = tensor<6xf32>

// CSE-LABEL: func @equal_collectives_merge
// CSE-NEXT:    %[[SUM:.+]] = mesh.all_reduce
// CSE-NEXT:    %[[OTHER:.+]] = mesh.all_reduce {{.*}} mesh_axes = [1]
// CSE-NEXT:    return %[[SUM]], %[[OTHER]], %[[SUM]]
func.func @equal_collectives_merge(%x: !t) -> (!t, !t, !t) {
  %0 = mesh.all_reduce %x on @m mesh_axes = [0] : !t -> !t
  %1 = mesh.all_reduce %x on @m mesh_axes = [1] : !t -> !t
  %2 = mesh.all_reduce %x on @m mesh_axes = [0] : !t -> !t
  return %0, %1, %2 : !t, !t, !t
}

// CSE-LABEL: func @unused_collectives_go
// CSE-NEXT:    return
func.func @unused_collectives_go(%x: !t) {
  %0 = mesh.all_gather %x on @m mesh_axes = [0] gather_axis = 0 : !t -> tensor<12xf32>
  %1 = mesh.all_reduce %x on @m mesh_axes = [0] : !t -> !t
  %2 = mesh.all_slice %x on @m mesh_axes = [0] slice_axis = 0 : !t -> tensor<3xf32>
  %3 = mesh.all_to_all %x on @m mesh_axes = [0] split_axis = 0 concat_axis = 0 : !t -> !t
  %4 = mesh.broadcast %x on @m mesh_axes = [0] root = [1] : (!t) -> !t
  %5 = mesh.gather %x on @m mesh_axes = [0] gather_axis = 0 root = [1] : (!t) -> tensor<12xf32>
  %6 = mesh.permute %x on @m mesh_axes = [0] pairs = [[0, 1]] : !t -> !t
  %7 = mesh.reduce %x on @m mesh_axes = [0] root = [1] : (!t) -> !t
  %8 = mesh.reduce_scatter %x on @m mesh_axes = [0] scatter_axis = 0 : !t -> tensor<3xf32>
  %9 = mesh.scatter %x on @m mesh_axes = [0] scatter_axis = 0 root = [1] : (!t) -> tensor<3xf32>
  %10 = mesh.shift %x on @m mesh_axes = [0] shift_axis = 0 offset = 1 : !t -> !t
  return
}

// CSE-LABEL:   func @each_message_stays
// CSE-COUNT-2:   mesh.send
// CSE-COUNT-2:   mesh.recv
func.func @each_message_stays(%x: !t) {
  %0 = mesh.send %x on @m mesh_axes = [0] destination = [1] : (!t) -> !t
  %1 = mesh.send %x on @m mesh_axes = [0] destination = [1] : (!t) -> !t
  %2 = mesh.recv %x on @m mesh_axes = [0] : (!t) -> !t
  %3 = mesh.recv %x on @m mesh_axes = [0] : (!t) -> !t
  return
}

// Devices that skip the branch must still join the reduction.
// SINK-LABEL: func @only_local_ops_sink
// SINK-NEXT:    mesh.all_reduce
// SINK-NEXT:    scf.if
// SINK-NEXT:      mesh.all_slice
func.func @only_local_ops_sink(%x: !t, %other: tensor<3xf32>, %taken: i1) -> tensor<3xf32> {
  %sum = mesh.all_reduce %x on @m mesh_axes = [0] : !t -> !t
  %block = mesh.all_slice %sum on @m mesh_axes = [0] slice_axis = 0 : !t -> tensor<3xf32>
  %0 = scf.if %taken -> tensor<3xf32> {
    scf.yield %block : tensor<3xf32>
  } else {
    scf.yield %other : tensor<3xf32>
  }
  return %0 : tensor<3xf32>
}

// The loop may not run, and then the index must not be checked either.
// LICM-LABEL: func @only_local_ops_are_hoisted
// LICM-NEXT:    mesh.process_linear_index
// LICM-NEXT:    scf.for
// LICM-NEXT:      mesh.wrap_index
// LICM-NEXT:      mesh.all_reduce
func.func @only_local_ops_are_hoisted(%x: !t, %from: index, %to: index, %step: index) -> !t {
  %0 = scf.for %i = %from to %to step %step iter_args(%carry = %x) -> !t {
    %index = mesh.process_linear_index on @m : index
    %checked = mesh.wrap_index %index, %to : index
    %sum = mesh.all_reduce %x on @m mesh_axes = [0] : !t -> !t
    scf.yield %sum : !t
  }
  return %0 : !t
}
