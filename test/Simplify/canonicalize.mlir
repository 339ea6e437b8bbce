// RUN: mesh-opt %s --canonicalize | FileCheck %s
// RUN: mesh-opt %s --mesh-simplify | FileCheck %s

mesh.cluster @m(shape = 3x1x?x2)
mesh.cluster @one(shape = 1x1)

// CHECK-LABEL: func @groups_of_one
// CHECK-SAME:    (%[[X:[^:]+]]: {{.*}} attributes {mesh.per_device = @m}
// CHECK-NEXT:    return %[[X]]
func.func @groups_of_one(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = mesh.all_gather %x on @m gather_axis = 0 : tensor<4xf32> -> tensor<4xf32>
  %1 = mesh.all_reduce %0 on @m mesh_axes = [1] : tensor<4xf32> -> tensor<4xf32>
  %2 = mesh.all_slice %1 on @m mesh_axes = [1] slice_axis = 0 : tensor<4xf32> -> tensor<4xf32>
  %3 = mesh.all_to_all %2 on @m split_axis = 0 concat_axis = 0 : tensor<4xf32> -> tensor<4xf32>
  %4 = mesh.broadcast %3 on @m mesh_axes = [1] root = [0] : (tensor<4xf32>) -> tensor<4xf32>
  %5 = mesh.gather %4 on @m gather_axis = 0 root = [] : (tensor<4xf32>) -> tensor<4xf32>
  %6 = mesh.reduce %5 on @m root = [] : (tensor<4xf32>) -> tensor<4xf32>
  %7 = mesh.reduce_scatter %6 on @m mesh_axes = [1] scatter_axis = 0 : tensor<4xf32> -> tensor<4xf32>
  %8 = mesh.scatter %7 on @m scatter_axis = 0 root = [] : (tensor<4xf32>) -> tensor<4xf32>
  return %8 : tensor<4xf32>
}

// CHECK-LABEL: func @nothing_moves
// CHECK-SAME:    (%[[X:[^:]+]]:
// CHECK-NEXT:    return %[[X]]
func.func @nothing_moves(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = mesh.shift %x on @m mesh_axes = [2] shift_axis = 2 offset = 0 : tensor<4xf32> -> tensor<4xf32>
  %1 = mesh.shift %0 on @m mesh_axes = [0] shift_axis = 0 offset = -6 rotate : tensor<4xf32> -> tensor<4xf32>
  %2 = mesh.permute %1 on @m mesh_axes = [3] pairs = [[1, 1], [0, 0]] : tensor<4xf32> -> tensor<4xf32>
  %3 = mesh.permute %2 on @m mesh_axes = [0, 1] source_axes = [1, 0] : tensor<4xf32> -> tensor<4xf32>
  return %3 : tensor<4xf32>
}

// CHECK-LABEL: func @some_get_zeros
// CHECK-NEXT:    mesh.shift
// CHECK-NEXT:    mesh.permute
// CHECK-NEXT:    mesh.permute
func.func @some_get_zeros(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = mesh.shift %x on @m mesh_axes = [1] shift_axis = 1 offset = 1 : tensor<4xf32> -> tensor<4xf32>
  %1 = mesh.permute %0 on @m mesh_axes = [3] pairs = [[0, 0]] : tensor<4xf32> -> tensor<4xf32>
  %2 = mesh.permute %1 on @m mesh_axes = [1] pairs = [] : tensor<4xf32> -> tensor<4xf32>
  return %2 : tensor<4xf32>
}

// CHECK-LABEL: func @not_identities
// CHECK-NEXT:    mesh.all_reduce {{.*}} -> tensor<4xf64>
// CHECK-NEXT:    mesh.all_to_all
// CHECK-NEXT:    mesh.broadcast
// CHECK-NEXT:    mesh.send
// CHECK-NEXT:    mesh.recv
func.func @not_identities(%x: tensor<4xf32>, %root: index, %y: tensor<4xf64>) -> tensor<4xf64> {
  %0 = mesh.all_reduce %x on @m : tensor<4xf32> -> tensor<4xf64>
  %1 = mesh.all_to_all %0 on @m mesh_axes = [2] split_axis = 0 concat_axis = 0 : tensor<4xf64> -> tensor<4xf64>
  %2 = mesh.broadcast %1 on @m mesh_axes = [1] root = [%root] : (tensor<4xf64>, index) -> tensor<4xf64>
  %3 = mesh.send %2 on @m destination = [] : (tensor<4xf64>) -> tensor<4xf64>
  %4 = mesh.recv %y on @m : (tensor<4xf64>) -> tensor<4xf64>
  return %4 : tensor<4xf64>
}

// CHECK-LABEL: func @static_sizes
// CHECK-DAG:     %[[ONE:.+]] = arith.constant 1 : index
// CHECK-DAG:     %[[TWO:.+]] = arith.constant 2 : index
// CHECK-DAG:     %[[THREE:.+]] = arith.constant 3 : index
// CHECK:         %[[N:.+]] = mesh.cluster_shape @m axes = [2] : index
// CHECK-NEXT:    return %[[THREE]], %[[ONE]], %[[N]], %[[TWO]]
func.func @static_sizes() -> (index, index, index, index) {
  %0:4 = mesh.cluster_shape @m : index, index, index, index
  return %0#0, %0#1, %0#2, %0#3 : index, index, index, index
}

// CHECK-LABEL: func @coordinate_on_an_axis_of_one
// CHECK-NEXT:    %[[ZERO:.+]] = arith.constant 0 : index
// CHECK-NEXT:    %[[AT:.+]]:2 = mesh.process_multi_index on @m axes = [2, 0]
// CHECK-NEXT:    return %[[AT]]#0, %[[ZERO]], %[[AT]]#1
func.func @coordinate_on_an_axis_of_one() -> (index, index, index) {
  %0:3 = mesh.process_multi_index on @m axes = [2, 1, 0] : index, index, index
  return %0#0, %0#1, %0#2 : index, index, index
}

// CHECK-LABEL: func @the_only_device
// CHECK-SAME:    mesh.per_device = @one
// CHECK-NEXT:    %[[ZERO:.+]] = arith.constant 0 : index
// CHECK-NEXT:    return %[[ZERO]]
func.func @the_only_device() -> index {
  %0 = mesh.process_linear_index on @one : index
  return %0 : index
}

// CHECK-LABEL: func @stays_global
// CHECK-NOT:     mesh.per_device
// CHECK:         mesh.pcast
// CHECK-NEXT:    mesh.yield
func.func @stays_global(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = mesh.manual on @m manual_axes = [1] in_shardings = [<@m, [[1]]>]
      out_shardings = [<@m, [[]]>] (%block: tensor<4xf32> = %x) {
    %addend = mesh.pcast %block on @m mesh_axes = [1] to <unreduced> : tensor<4xf32>
    %sum = mesh.all_reduce %addend on @m mesh_axes = [1] : tensor<4xf32> -> tensor<4xf32>
    mesh.yield %sum : tensor<4xf32>
  } : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
