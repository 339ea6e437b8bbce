// RUN: mesh-opt %s --mesh-simplify --split-input-file | FileCheck %s
// test/python/test_simplify.py also runs each function above the split, before
// and after.

mesh.cluster @m(shape = 2x3)

// CHECK-LABEL: func @broadcast_of_insertion
// CHECK-SAME:    (%[[X:[^:]+]]:
// CHECK-NOT:     expand_shape
// CHECK:         linalg.broadcast ins(%[[X]] : tensor<3x4xf32>) {{.*}} dimensions = [0, 2]
func.func @broadcast_of_insertion(%x: tensor<3x4xf32>) -> tensor<2x3x1x4xf32> {
  %0 = tensor.expand_shape %x [[0], [1, 2]] output_shape [3, 1, 4] : tensor<3x4xf32> into tensor<3x1x4xf32>
  %init = tensor.empty() : tensor<2x3x1x4xf32>
  %1 = linalg.broadcast ins(%0 : tensor<3x1x4xf32>) outs(%init : tensor<2x3x1x4xf32>) dimensions = [0]
  return %1 : tensor<2x3x1x4xf32>
}

// CHECK-LABEL: func @broadcast_of_other_reshapes
// CHECK:         tensor.collapse_shape
// CHECK:         tensor.expand_shape
func.func @broadcast_of_other_reshapes(%x: tensor<6x1xf32>, %y: tensor<6xf32>) -> (tensor<2x6xf32>, tensor<2x2x3xf32>) {
  %0 = tensor.collapse_shape %x [[0, 1]] : tensor<6x1xf32> into tensor<6xf32>
  %flat = tensor.empty() : tensor<2x6xf32>
  %1 = linalg.broadcast ins(%0 : tensor<6xf32>) outs(%flat : tensor<2x6xf32>) dimensions = [0]
  %2 = tensor.expand_shape %y [[0, 1]] output_shape [2, 3] : tensor<6xf32> into tensor<2x3xf32>
  %deep = tensor.empty() : tensor<2x2x3xf32>
  %3 = linalg.broadcast ins(%2 : tensor<2x3xf32>) outs(%deep : tensor<2x2x3xf32>) dimensions = [0]
  return %1, %3 : tensor<2x6xf32>, tensor<2x2x3xf32>
}

// CHECK-LABEL: func @broadcast_by_indexing_map
// CHECK-SAME:    (%[[X:[^:]+]]:
// CHECK-NOT:     expand_shape
// CHECK:         ins(%[[X]] : tensor<3xf32>)
func.func @broadcast_by_indexing_map(%x: tensor<3xf32>) -> tensor<3x5xf32> {
  %0 = tensor.expand_shape %x [[0, 1]] output_shape [3, 1] : tensor<3xf32> into tensor<3x1xf32>
  %init = tensor.empty() : tensor<3x5xf32>
  %1 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, 0)>, affine_map<(i, j) -> (i, j)>],
                       iterator_types = ["parallel", "parallel"]}
      ins(%0 : tensor<3x1xf32>) outs(%init : tensor<3x5xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<3x5xf32>
  return %1 : tensor<3x5xf32>
}

// CHECK-LABEL: func @a_loop_needs_the_dimension
// CHECK:         tensor.expand_shape
func.func @a_loop_needs_the_dimension(%x: tensor<3xf32>) -> tensor<3xf32> {
  %0 = tensor.expand_shape %x [[0, 1]] output_shape [3, 1] : tensor<3xf32> into tensor<3x1xf32>
  %1 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
                       iterator_types = ["parallel", "reduction"]}
      ins(%0 : tensor<3x1xf32>) outs(%x : tensor<3xf32>) {
  ^bb0(%in: f32, %out: f32):
    %sum = arith.addf %in, %out : f32
    linalg.yield %sum : f32
  } -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// CHECK-LABEL: func @reshape_of_update
// CHECK:         %[[I:.+]] = mesh.process_linear_index
// CHECK:         %[[R:.+]] = tensor.insert_slice %{{.+}}[0, %[[I]], 1] [1, 2, 3] [1, 1, 2] : tensor<1x2x3xf32> into tensor<1x8x6xf32>
// CHECK-NEXT:    return %[[R]]
func.func @reshape_of_update(%base: tensor<8x1x6xf32>, %update: tensor<2x1x3xf32>) -> tensor<1x8x6xf32> {
  %i = mesh.process_linear_index on @m : index
  %0 = tensor.insert_slice %update into %base[%i, 0, 1] [2, 1, 3] [1, 1, 2] : tensor<2x1x3xf32> into tensor<8x1x6xf32>
  %1 = tensor.collapse_shape %0 [[0, 1], [2]] : tensor<8x1x6xf32> into tensor<8x6xf32>
  %2 = tensor.expand_shape %1 [[0, 1], [2]] output_shape [1, 8, 6] : tensor<8x6xf32> into tensor<1x8x6xf32>
  return %2 : tensor<1x8x6xf32>
}

// CHECK-LABEL: func @lower_rank_update_of_a_fill
// CHECK:         %[[BASE:.+]] = linalg.fill {{.*}} -> tensor<4x3x1xf32>
// CHECK:         %[[R:.+]] = tensor.insert_slice %{{.+}} into %[[BASE]][2, 0, 0] [1, 3, 1]
// CHECK-NEXT:    return %[[R]]
func.func @lower_rank_update_of_a_fill(%row: tensor<3xf32>) -> tensor<4x3x1xf32> {
  %seven = arith.constant 7.0 : f32
  %init = tensor.empty() : tensor<4x3xf32>
  %base = linalg.fill ins(%seven : f32) outs(%init : tensor<4x3xf32>) -> tensor<4x3xf32>
  %0 = tensor.insert_slice %row into %base[2, 0] [1, 3] [1, 1] : tensor<3xf32> into tensor<4x3xf32>
  %1 = tensor.expand_shape %0 [[0], [1, 2]] output_shape [4, 3, 1] : tensor<4x3xf32> into tensor<4x3x1xf32>
  return %1 : tensor<4x3x1xf32>
}

// CHECK-LABEL: func @update_has_other_users
// CHECK-NEXT:    tensor.insert_slice
// CHECK-NEXT:    tensor.collapse_shape
func.func @update_has_other_users(%base: tensor<4x1xf32>, %update: tensor<2x1xf32>) -> (tensor<4x1xf32>, tensor<4xf32>) {
  %0 = tensor.insert_slice %update into %base[1, 0] [2, 1] [1, 1] : tensor<2x1xf32> into tensor<4x1xf32>
  %1 = tensor.collapse_shape %0 [[0, 1]] : tensor<4x1xf32> into tensor<4xf32>
  return %0, %1 : tensor<4x1xf32>, tensor<4xf32>
}

// CHECK-LABEL: func @gathers_become_one
// CHECK-SAME:    (%[[X:[^:]+]]:
// CHECK-NEXT:    mesh.all_gather %[[X]] on @m mesh_axes = [0] gather_axis = 1 {mesh.reason = "why"} : tensor<4x6xf32> -> tensor<4x12xf32>
// CHECK-NOT:     mesh.all_gather
func.func @gathers_become_one(%x: tensor<4x6xf32>) -> (tensor<4x1x12xf32>, tensor<4x2x6xf32>, tensor<4x12xf32>) {
  %0 = tensor.expand_shape %x [[0], [1, 2]] output_shape [4, 1, 6] : tensor<4x6xf32> into tensor<4x1x6xf32>
  %1 = mesh.all_gather %0 on @m mesh_axes = [0] gather_axis = 2 {mesh.reason = "why"} : tensor<4x1x6xf32> -> tensor<4x1x12xf32>
  %2 = mesh.all_gather %0 on @m mesh_axes = [0] gather_axis = 1 : tensor<4x1x6xf32> -> tensor<4x2x6xf32>
  %3 = mesh.all_gather %x on @m mesh_axes = [0] gather_axis = 1 : tensor<4x6xf32> -> tensor<4x12xf32>
  return %1, %2, %3 : tensor<4x1x12xf32>, tensor<4x2x6xf32>, tensor<4x12xf32>
}

// CHECK-LABEL: func @gather_of_a_new_last_dimension
// CHECK-NEXT:    tensor.expand_shape
// CHECK-NEXT:    mesh.all_gather
func.func @gather_of_a_new_last_dimension(%x: tensor<4xf32>) -> tensor<4x3xf32> {
  %0 = tensor.expand_shape %x [[0, 1]] output_shape [4, 1] : tensor<4xf32> into tensor<4x1xf32>
  %1 = mesh.all_gather %0 on @m mesh_axes = [1] gather_axis = 1 : tensor<4x1xf32> -> tensor<4x3xf32>
  return %1 : tensor<4x3xf32>
}

// CHECK-LABEL: func @gather_of_another_reshape
// CHECK-NEXT:    tensor.expand_shape
// CHECK-NEXT:    mesh.all_gather
func.func @gather_of_another_reshape(%x: tensor<4xf32>) -> tensor<2x6xf32> {
  %0 = tensor.expand_shape %x [[0, 1]] output_shape [2, 2] : tensor<4xf32> into tensor<2x2xf32>
  %1 = mesh.all_gather %0 on @m mesh_axes = [1] gather_axis = 1 : tensor<2x2xf32> -> tensor<2x6xf32>
  return %1 : tensor<2x6xf32>
}

// CHECK-LABEL: func @a_run_of_reshapes
// CHECK-NEXT:    %[[R:.+]] = tensor.expand_shape {{.*}} : tensor<5xf32> into tensor<5x1xf32>
// CHECK-NEXT:    return %[[R]]
func.func @a_run_of_reshapes(%x: tensor<5xf32>) -> tensor<5x1xf32> {
  %0 = tensor.expand_shape %x [[0, 1]] output_shape [1, 5] : tensor<5xf32> into tensor<1x5xf32>
  %1 = tensor.expand_shape %0 [[0], [1, 2]] output_shape [1, 5, 1] : tensor<1x5xf32> into tensor<1x5x1xf32>
  %2 = tensor.collapse_shape %1 [[0, 1], [2]] : tensor<1x5x1xf32> into tensor<5x1xf32>
  return %2 : tensor<5x1xf32>
}

// -----

mesh.cluster @m(shape = ?)

// CHECK-LABEL: func @dynamic_group
// CHECK:         mesh.all_gather {{.*}} : tensor<4xf32> -> tensor<?xf32>
// CHECK:         tensor.expand_shape {{.*}} into tensor<1x?xf32>
func.func @dynamic_group(%x: tensor<4xf32>) -> tensor<1x?xf32> {
  %0 = tensor.expand_shape %x [[0, 1]] output_shape [1, 4] : tensor<4xf32> into tensor<1x4xf32>
  %1 = mesh.all_gather %0 on @m mesh_axes = [0] gather_axis = 1 : tensor<1x4xf32> -> tensor<1x?xf32>
  return %1 : tensor<1x?xf32>
}

// CHECK-LABEL: func @update_may_be_empty
// CHECK-NEXT:    tensor.insert_slice
// CHECK-NEXT:    tensor.collapse_shape
func.func @update_may_be_empty(%base: tensor<4x1xf32>, %update: tensor<2x?xf32>, %n: index) -> tensor<4xf32> {
  %0 = tensor.insert_slice %update into %base[1, 0] [2, %n] [1, 1] : tensor<2x?xf32> into tensor<4x1xf32>
  %1 = tensor.collapse_shape %0 [[0, 1]] : tensor<4x1xf32> into tensor<4xf32>
  return %1 : tensor<4xf32>
}
