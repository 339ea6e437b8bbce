// RUN: mesh-opt %s --mesh-raise | FileCheck %s

mesh.cluster @m(shape = 3)

// CHECK-LABEL: func @a_sweep_is_computed_in_place
// CHECK-SAME:    (%[[U:.+]]: tensor<9xf32>)
// CHECK-NEXT:    %[[TAPS:.+]]:2 = mesh.shifted_slices %[[U]] offsets = [array<i64: -1>, array<i64: 1>]
// CHECK-NEXT:    %[[SUM:.+]] = arith.addf %[[TAPS]]#0, %[[TAPS]]#1 : tensor<9xf32>
// CHECK:         %[[NEW:.+]] = linalg.generic {{.*}} ins(%[[SUM]], %[[U]] :
// CHECK:           arith.select
// CHECK:         return %[[NEW]]
func.func @a_sweep_is_computed_in_place(%u: tensor<9xf32>) -> tensor<9xf32> {
  %left = tensor.extract_slice %u[0] [7] [1] : tensor<9xf32> to tensor<7xf32>
  %right = tensor.extract_slice %u[2] [7] [1] : tensor<9xf32> to tensor<7xf32>
  %sum = arith.addf %left, %right : tensor<7xf32>
  %new = tensor.insert_slice %sum into %u[1] [7] [1] : tensor<7xf32> into tensor<9xf32>
  return %new : tensor<9xf32>
}

// CHECK-LABEL: func @a_division_never_sees_the_border
// CHECK:         arith.divsi {{.*}} : tensor<7xi32>
func.func @a_division_never_sees_the_border(%u: tensor<9xi32>) -> tensor<9xi32> {
  %inner = tensor.extract_slice %u[1] [7] [1] : tensor<9xi32> to tensor<7xi32>
  %ones = arith.divsi %inner, %inner : tensor<7xi32>
  %new = tensor.insert_slice %ones into %u[1] [7] [1] : tensor<7xi32> into tensor<9xi32>
  return %new : tensor<9xi32>
}

// CHECK-LABEL: func @an_annotation_is_not_looked_through
// CHECK-NEXT:    %[[INNER:.+]] = tensor.extract_slice
// CHECK-NEXT:    %[[WHOLE:.+]] = mesh.shard %[[INNER]]
// CHECK-NEXT:    arith.negf %[[WHOLE]]
func.func @an_annotation_is_not_looked_through(%u: tensor<9xf32>) -> tensor<9xf32> {
  %inner = tensor.extract_slice %u[1] [7] [1] : tensor<9xf32> to tensor<7xf32>
  %whole = mesh.shard %inner to <@m, [[]]> : tensor<7xf32>
  %negated = arith.negf %whole : tensor<7xf32>
  %new = tensor.insert_slice %negated into %u[1] [7] [1] : tensor<7xf32> into tensor<9xf32>
  return %new : tensor<9xf32>
}

// CHECK-LABEL: func @a_small_block_is_not_worth_the_whole_tensor
// CHECK:         math.sqrt {{.*}} : tensor<2xf32>
func.func @a_small_block_is_not_worth_the_whole_tensor(%u: tensor<90000xf32>) -> tensor<90000xf32> {
  %two = tensor.extract_slice %u[1] [2] [1] : tensor<90000xf32> to tensor<2xf32>
  %roots = math.sqrt %two : tensor<2xf32>
  %new = tensor.insert_slice %roots into %u[1] [2] [1] : tensor<2xf32> into tensor<90000xf32>
  return %new : tensor<90000xf32>
}

// CHECK-LABEL: func @distant_slices_stay_apart
// CHECK-NOT:     mesh.shifted_slices
// CHECK:         return
func.func @distant_slices_stay_apart(%u: tensor<8xf32>) -> tensor<4xf32> {
  %head = tensor.extract_slice %u[0] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %tail = tensor.extract_slice %u[4] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %sum = arith.addf %head, %tail : tensor<4xf32>
  return %sum : tensor<4xf32>
}
