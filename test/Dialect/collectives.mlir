// RUN: mesh-opt %s --verify-roundtrip | FileCheck %s

mesh.cluster @m(shape = 2x3x?)

// CHECK-LABEL: func @all_gather(
// CHECK-SAME: %[[X:[^:]+]]: tensor<6x4xf32>, %[[D:[^:]+]]: tensor<?x4xf32>)
func.func @all_gather(%x: tensor<6x4xf32>, %d: tensor<?x4xf32>) {
  // CHECK-NEXT: = mesh.all_gather %[[X]] on @m mesh_axes = [1, 0] gather_axis = 1 : tensor<6x4xf32> -> tensor<6x24xf32>
  %0 = mesh.all_gather %x on @m mesh_axes = [1, 0] gather_axis = 1 : tensor<6x4xf32> -> tensor<6x24xf32>
  // CHECK-NEXT: = mesh.all_gather %[[X]] on @m gather_axis = 0 :
  %1 = mesh.all_gather %x on @m mesh_axes = [] gather_axis = 0 : tensor<6x4xf32> -> tensor<6x4xf32>
  // CHECK-NEXT: = mesh.all_gather %[[X]] on @m mesh_axes = [2] gather_axis = 0 : tensor<6x4xf32> -> tensor<?x4xf32>
  %2 = mesh.all_gather %x on @m mesh_axes = [2] gather_axis = 0 : tensor<6x4xf32> -> tensor<?x4xf32>
  // CHECK-NEXT: = mesh.all_gather %[[X]] on @m mesh_axes = [0] gather_axis = 0 : tensor<6x4xf32> -> tensor<?x?xf32>
  %3 = mesh.all_gather %x on @m mesh_axes = [0] gather_axis = 0 : tensor<6x4xf32> -> tensor<?x?xf32>
  // CHECK-NEXT: = mesh.all_gather %[[D]] on @m mesh_axes = [0] gather_axis = 1 : tensor<?x4xf32> -> tensor<?x8xf32>
  %4 = mesh.all_gather %d on @m mesh_axes = [0] gather_axis = 1 : tensor<?x4xf32> -> tensor<?x8xf32>
  return
}

// CHECK-LABEL: func @all_reduce(
// CHECK-SAME: %[[X:[^:]+]]: tensor<6x4xf32>, %[[N:[^:]+]]: tensor<i8>)
func.func @all_reduce(%x: tensor<6x4xf32>, %n: tensor<i8>) {
  // CHECK-NEXT: = mesh.all_reduce %[[X]] on @m mesh_axes = [0] :
  %0 = mesh.all_reduce %x on @m mesh_axes = [0] reduction = <sum> : tensor<6x4xf32> -> tensor<6x4xf32>
  // CHECK-NEXT: = mesh.all_reduce %[[X]] on @m mesh_axes = [2] reduction = <max> : tensor<6x4xf32> -> tensor<6x4xf64>
  %1 = mesh.all_reduce %x on @m mesh_axes = [2] reduction = <max> : tensor<6x4xf32> -> tensor<6x4xf64>
  // CHECK-NEXT: = mesh.all_reduce %[[N]] on @m reduction = <min> : tensor<i8> -> tensor<i32>
  %2 = mesh.all_reduce %n on @m reduction = <min> : tensor<i8> -> tensor<i32>
  // CHECK-NEXT: = mesh.all_reduce %[[N]] on @m reduction = <product> : tensor<i8> -> tensor<i32>
  %3 = mesh.all_reduce %n on @m reduction = <product> : tensor<i8> -> tensor<i32>
  // CHECK-NEXT: = mesh.all_reduce %[[N]] on @m reduction = <umax> : tensor<i8> -> tensor<i32>
  %4 = mesh.all_reduce %n on @m reduction = <umax> : tensor<i8> -> tensor<i32>
  // CHECK-NEXT: = mesh.all_reduce %[[N]] on @m reduction = <umin> : tensor<i8> -> tensor<i32>
  %5 = mesh.all_reduce %n on @m reduction = <umin> : tensor<i8> -> tensor<i32>
  // CHECK-NEXT: = mesh.all_reduce %[[N]] on @m reduction = <bitwise_and> : tensor<i8> -> tensor<i32>
  %6 = mesh.all_reduce %n on @m reduction = <bitwise_and> : tensor<i8> -> tensor<i32>
  // CHECK-NEXT: = mesh.all_reduce %[[N]] on @m reduction = <bitwise_or> : tensor<i8> -> tensor<i32>
  %7 = mesh.all_reduce %n on @m reduction = <bitwise_or> : tensor<i8> -> tensor<i32>
  // CHECK-NEXT: = mesh.all_reduce %[[N]] on @m reduction = <bitwise_xor> : tensor<i8> -> tensor<i32>
  %8 = mesh.all_reduce %n on @m reduction = <bitwise_xor> : tensor<i8> -> tensor<i32>
  // CHECK-NEXT: = mesh.all_reduce %[[N]] on @m reduction = <generic> : tensor<i8> -> tensor<i32>
  %9 = mesh.all_reduce %n on @m reduction = <generic> : tensor<i8> -> tensor<i32>
  return
}

// CHECK-LABEL: func @cuts(
// CHECK-SAME: %[[X:[^:]+]]: tensor<6x4xf32>)
func.func @cuts(%x: tensor<6x4xf32>) {
  // CHECK-NEXT: = mesh.all_slice %[[X]] on @m mesh_axes = [0, 1] slice_axis = 0 : tensor<6x4xf32> -> tensor<1x4xf32>
  %0 = mesh.all_slice %x on @m mesh_axes = [0, 1] slice_axis = 0 : tensor<6x4xf32> -> tensor<1x4xf32>
  // CHECK-NEXT: = mesh.all_slice %[[X]] on @m mesh_axes = [2] slice_axis = 1 : tensor<6x4xf32> -> tensor<6x?xf32>
  %1 = mesh.all_slice %x on @m mesh_axes = [2] slice_axis = 1 : tensor<6x4xf32> -> tensor<6x?xf32>
  // CHECK-NEXT: = mesh.reduce_scatter %[[X]] on @m mesh_axes = [1] scatter_axis = 0 : tensor<6x4xf32> -> tensor<2x4xf32>
  %2 = mesh.reduce_scatter %x on @m mesh_axes = [1] scatter_axis = 0 : tensor<6x4xf32> -> tensor<2x4xf32>
  // CHECK-NEXT: = mesh.reduce_scatter %[[X]] on @m mesh_axes = [0] reduction = <min> scatter_axis = 1 : tensor<6x4xf32> -> tensor<6x2xf64>
  %3 = mesh.reduce_scatter %x on @m mesh_axes = [0] reduction = <min> scatter_axis = 1 : tensor<6x4xf32> -> tensor<6x2xf64>
  // CHECK-NEXT: = mesh.all_to_all %[[X]] on @m mesh_axes = [1] split_axis = 0 concat_axis = 1 : tensor<6x4xf32> -> tensor<2x12xf32>
  %4 = mesh.all_to_all %x on @m mesh_axes = [1] split_axis = 0 concat_axis = 1 : tensor<6x4xf32> -> tensor<2x12xf32>
  // CHECK-NEXT: = mesh.all_to_all %[[X]] on @m mesh_axes = [2] split_axis = 0 concat_axis = 1 : tensor<6x4xf32> -> tensor<?x?xf32>
  %5 = mesh.all_to_all %x on @m mesh_axes = [2] split_axis = 0 concat_axis = 1 : tensor<6x4xf32> -> tensor<?x?xf32>
  // CHECK-NEXT: = mesh.all_to_all %[[X]] on @m mesh_axes = [2] split_axis = 1 concat_axis = 1 : tensor<6x4xf32> -> tensor<6x4xf32>
  %6 = mesh.all_to_all %x on @m mesh_axes = [2] split_axis = 1 concat_axis = 1 : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// CHECK-LABEL: func @rooted(
// CHECK-SAME: %[[X:[^:]+]]: tensor<6x4xf32>, %[[I:[^:]+]]: index)
func.func @rooted(%x: tensor<6x4xf32>, %i: index) {
  // CHECK-NEXT: = mesh.broadcast %[[X]] on @m root = [] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  %0 = mesh.broadcast %x on @m root = [] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  // CHECK-NEXT: = mesh.broadcast %[[X]] on @m mesh_axes = [2, 0] root = [100, %[[I]]] : (tensor<6x4xf32>, index) -> tensor<6x4xf32>
  %1 = mesh.broadcast %x on @m mesh_axes = [2, 0] root = [100, %i] : (tensor<6x4xf32>, index) -> tensor<6x4xf32>
  // CHECK-NEXT: = mesh.gather %[[X]] on @m mesh_axes = [1, 0] gather_axis = 1 root = [%[[I]], 1] : (tensor<6x4xf32>, index) -> tensor<6x24xf32>
  %2 = mesh.gather %x on @m mesh_axes = [1, 0] gather_axis = 1 root = [%i, 1] : (tensor<6x4xf32>, index) -> tensor<6x24xf32>
  // CHECK-NEXT: = mesh.reduce %[[X]] on @m mesh_axes = [1] root = [2] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  %3 = mesh.reduce %x on @m mesh_axes = [1] root = [2] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  // CHECK-NEXT: = mesh.reduce %[[X]] on @m mesh_axes = [1] reduction = <max> root = [%[[I]]] : (tensor<6x4xf32>, index) -> tensor<6x4xf64>
  %4 = mesh.reduce %x on @m mesh_axes = [1] reduction = <max> root = [%i] : (tensor<6x4xf32>, index) -> tensor<6x4xf64>
  // CHECK-NEXT: = mesh.scatter %[[X]] on @m mesh_axes = [1] scatter_axis = 0 root = [0] : (tensor<6x4xf32>) -> tensor<2x4xf32>
  %5 = mesh.scatter %x on @m mesh_axes = [1] scatter_axis = 0 root = [0] : (tensor<6x4xf32>) -> tensor<2x4xf32>
  return
}

// CHECK-LABEL: func @point_to_point(
// CHECK-SAME: %[[X:[^:]+]]: tensor<6x4xf32>, %[[I:[^:]+]]: index)
func.func @point_to_point(%x: tensor<6x4xf32>, %i: index) {
  // CHECK-NEXT: = mesh.send %[[X]] on @m mesh_axes = [0, 1] destination = [%[[I]], 2] : (tensor<6x4xf32>, index) -> tensor<6x4xf32>
  %0 = mesh.send %x on @m mesh_axes = [0, 1] destination = [%i, 2] : (tensor<6x4xf32>, index) -> tensor<6x4xf32>
  // CHECK-NEXT: = mesh.recv %[[X]] on @m mesh_axes = [0, 1] source = [1, %[[I]]] : (tensor<6x4xf32>, index) -> tensor<6x4xf32>
  %1 = mesh.recv %x on @m mesh_axes = [0, 1] source = [1, %i] : (tensor<6x4xf32>, index) -> tensor<6x4xf32>
  // CHECK-NEXT: = mesh.recv %[[X]] on @m mesh_axes = [0] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  %2 = mesh.recv %x on @m mesh_axes = [0] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  // CHECK-NEXT: = mesh.recv %[[X]] on @m source = [] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  %3 = mesh.recv %x on @m source = [] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  // CHECK-NEXT: = mesh.shift %[[X]] on @m mesh_axes = [0, 2] shift_axis = 2 offset = -2 rotate : tensor<6x4xf32> -> tensor<6x4xf32>
  %4 = mesh.shift %x on @m mesh_axes = [0, 2] shift_axis = 2 offset = -2 rotate : tensor<6x4xf32> -> tensor<6x4xf32>
  // CHECK-NEXT: = mesh.shift %[[X]] on @m mesh_axes = [1] shift_axis = 1 offset = 7 : tensor<6x4xf32> -> tensor<6x4xf32>
  %5 = mesh.shift %x on @m mesh_axes = [1] shift_axis = 1 offset = 7 : tensor<6x4xf32> -> tensor<6x4xf32>
  // CHECK-NEXT: = mesh.permute %[[X]] on @m mesh_axes = [0, 1] pairs = {{\[}}[0, 5], [5, 1]] : tensor<6x4xf32> -> tensor<6x4xf32>
  %6 = mesh.permute %x on @m mesh_axes = [0, 1] pairs = [[0, 5], [5, 1]] : tensor<6x4xf32> -> tensor<6x4xf32>
  // CHECK-NEXT: = mesh.permute %[[X]] on @m mesh_axes = [0] pairs = [] : tensor<6x4xf32> -> tensor<6x4xf32>
  %7 = mesh.permute %x on @m mesh_axes = [0] pairs = [] : tensor<6x4xf32> -> tensor<6x4xf32>
  // CHECK-NEXT: = mesh.permute %[[X]] on @m mesh_axes = [0, 1] source_axes = [1, 0] : tensor<6x4xf32> -> tensor<6x4xf32>
  %8 = mesh.permute %x on @m mesh_axes = [0, 1] source_axes = [1, 0] : tensor<6x4xf32> -> tensor<6x4xf32>
  // CHECK-NEXT: = mesh.permute %[[X]] on @m source_axes = [] : tensor<6x4xf32> -> tensor<6x4xf32>
  %9 = mesh.permute %x on @m source_axes = [] : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}
