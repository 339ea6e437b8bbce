// RUN: mesh-opt %s --mesh-simplify | FileCheck %s
// test/python/test_simplify.py also runs each function before and after, and
// tries every pair of a reduction and an op.

mesh.cluster @m(shape = 2x3)
#each = affine_map<(i, j) -> (i, j)>
#swap = affine_map<(i, j) -> (j, i)>

// CHECK-LABEL: func @three_sums
// CHECK-SAME:    (%[[X:[^:]+]]: {{[^,]+}}, %[[Y:[^:]+]]: {{[^,]+}}, %[[Z:[^:]+]]:
// CHECK-NEXT:    %[[XY:.+]] = arith.addi %[[X]], %[[Y]] : tensor
// CHECK-NEXT:    %[[XYZ:.+]] = arith.addi %[[Z]], %[[XY]] : tensor
// CHECK-NEXT:    %[[R:.+]] = mesh.all_reduce %[[XYZ]] on @m mesh_axes = [1] :
// CHECK-NEXT:    return %[[R]], %[[R]]
func.func @three_sums(%x: tensor<5xi32>, %y: tensor<5xi32>, %z: tensor<5xi32>) -> (tensor<5xi32>, tensor<5xi32>) {
  %0 = mesh.all_reduce %x on @m mesh_axes = [1] : tensor<5xi32> -> tensor<5xi32>
  %1 = mesh.all_reduce %y on @m mesh_axes = [1] : tensor<5xi32> -> tensor<5xi32>
  %2 = mesh.all_reduce %z on @m mesh_axes = [1] : tensor<5xi32> -> tensor<5xi32>
  %3 = arith.addi %0, %1 overflow<nsw> : tensor<5xi32>
  %4 = arith.addi %2, %3 : tensor<5xi32>
  return %4, %4 : tensor<5xi32>, tensor<5xi32>
}

// CHECK-LABEL: func @scattered_sums
// CHECK:         %[[SUM:.+]] = linalg.add {{.*}} -> tensor<6xf32>
// CHECK-NEXT:    %[[R:.+]] = mesh.reduce_scatter %[[SUM]]
// CHECK-NEXT:    return %[[R]]
func.func @scattered_sums(%x: tensor<6xf32>, %y: tensor<6xf32>) -> tensor<2xf32> {
  %0 = mesh.reduce_scatter %x on @m mesh_axes = [1] scatter_axis = 0 : tensor<6xf32> -> tensor<2xf32>
  %1 = mesh.reduce_scatter %y on @m mesh_axes = [1] scatter_axis = 0 : tensor<6xf32> -> tensor<2xf32>
  %init = tensor.empty() : tensor<2xf32>
  %2 = linalg.add ins(%0, %1 : tensor<2xf32>, tensor<2xf32>) outs(%init : tensor<2xf32>) -> tensor<2xf32>
  return %2 : tensor<2xf32>
}

// CHECK-LABEL: func @generic_maximum
// CHECK:         %[[MAX:.+]] = linalg.generic
// CHECK:         %[[R:.+]] = mesh.all_reduce %[[MAX]]
// CHECK-NEXT:    return %[[R]]
func.func @generic_maximum(%x: tensor<2x2xf32>, %y: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0 = mesh.all_reduce %x on @m mesh_axes = [0] reduction = <max> : tensor<2x2xf32> -> tensor<2x2xf32>
  %1 = mesh.all_reduce %y on @m mesh_axes = [0] reduction = <max> : tensor<2x2xf32> -> tensor<2x2xf32>
  %2 = linalg.generic {indexing_maps = [#each, #each, #each], iterator_types = ["parallel", "parallel"]}
      ins(%0, %1 : tensor<2x2xf32>, tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %max = arith.maximumf %b, %a : f32
    linalg.yield %max : f32
  } -> tensor<2x2xf32>
  return %2 : tensor<2x2xf32>
}

// CHECK-LABEL: func @blocks_are_transposed
// CHECK-COUNT-2: mesh.reduce_scatter
func.func @blocks_are_transposed(%x: tensor<4x2xf32>, %y: tensor<4x2xf32>) -> tensor<2x2xf32> {
  %0 = mesh.reduce_scatter %x on @m mesh_axes = [0] scatter_axis = 0 : tensor<4x2xf32> -> tensor<2x2xf32>
  %1 = mesh.reduce_scatter %y on @m mesh_axes = [0] scatter_axis = 0 : tensor<4x2xf32> -> tensor<2x2xf32>
  %init = tensor.empty() : tensor<2x2xf32>
  %2 = linalg.generic {indexing_maps = [#each, #swap, #each], iterator_types = ["parallel", "parallel"]}
      ins(%0, %1 : tensor<2x2xf32>, tensor<2x2xf32>) outs(%init : tensor<2x2xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %sum = arith.addf %a, %b : f32
    linalg.yield %sum : f32
  } -> tensor<2x2xf32>
  return %2 : tensor<2x2xf32>
}

// CHECK-LABEL: func @other_axes
// CHECK-COUNT-2: mesh.all_reduce
func.func @other_axes(%x: tensor<5xf32>, %y: tensor<5xf32>) -> tensor<5xf32> {
  %0 = mesh.all_reduce %x on @m mesh_axes = [0] : tensor<5xf32> -> tensor<5xf32>
  %1 = mesh.all_reduce %y on @m mesh_axes = [1] : tensor<5xf32> -> tensor<5xf32>
  %2 = arith.addf %0, %1 : tensor<5xf32>
  return %2 : tensor<5xf32>
}

// CHECK-LABEL: func @other_users
// CHECK-COUNT-2: mesh.all_reduce
// CHECK-NEXT:    arith.addf
func.func @other_users(%x: tensor<5xf32>, %y: tensor<5xf32>) -> (tensor<5xf32>, tensor<5xf32>) {
  %0 = mesh.all_reduce %x on @m mesh_axes = [0] : tensor<5xf32> -> tensor<5xf32>
  %1 = mesh.all_reduce %y on @m mesh_axes = [0] : tensor<5xf32> -> tensor<5xf32>
  %2 = arith.addf %0, %1 : tensor<5xf32>
  return %1, %2 : tensor<5xf32>, tensor<5xf32>
}

// CHECK-LABEL: func @widened_first
// CHECK-COUNT-2: mesh.all_reduce
func.func @widened_first(%x: tensor<5xi8>, %y: tensor<5xi8>) -> tensor<5xi32> {
  %0 = mesh.all_reduce %x on @m mesh_axes = [0] : tensor<5xi8> -> tensor<5xi32>
  %1 = mesh.all_reduce %y on @m mesh_axes = [0] : tensor<5xi8> -> tensor<5xi32>
  %2 = arith.addi %0, %1 : tensor<5xi32>
  return %2 : tensor<5xi32>
}

// CHECK-LABEL: func @only_some_devices_add
// CHECK-COUNT-2: mesh.all_reduce
// CHECK-NEXT:    scf.if
func.func @only_some_devices_add(%x: tensor<5xf32>, %y: tensor<5xf32>) -> tensor<5xf32> {
  %zero = arith.constant 0 : index
  %at = mesh.process_multi_index on @m axes = [0] : index
  %first = arith.cmpi eq, %at, %zero : index
  %0 = mesh.all_reduce %x on @m mesh_axes = [0] : tensor<5xf32> -> tensor<5xf32>
  %1 = mesh.all_reduce %y on @m mesh_axes = [0] : tensor<5xf32> -> tensor<5xf32>
  %2 = scf.if %first -> tensor<5xf32> {
    %sum = arith.addf %0, %1 : tensor<5xf32>
    scf.yield %sum : tensor<5xf32>
  } else {
    scf.yield %x : tensor<5xf32>
  }
  return %2 : tensor<5xf32>
}

// CHECK-LABEL: func @manual_states_differ
// CHECK-COUNT-2: mesh.all_reduce
func.func @manual_states_differ(%x: tensor<4xf32>) -> tensor<2xf32> {
  %0 = mesh.manual on @m manual_axes = [0] in_shardings = [<@m, [[0]]>]
      out_shardings = [<@m, [[]]>] (%block: tensor<2xf32> = %x) {
    %addend = mesh.pcast %block on @m mesh_axes = [0] to <unreduced> : tensor<2xf32>
    %1 = mesh.all_reduce %addend on @m mesh_axes = [0] : tensor<2xf32> -> tensor<2xf32>
    %2 = mesh.all_reduce %block on @m mesh_axes = [0] : tensor<2xf32> -> tensor<2xf32>
    %3 = arith.addf %1, %2 : tensor<2xf32>
    mesh.yield %3 : tensor<2xf32>
  } : (tensor<4xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
