// RUN: mesh-opt %s --mesh-spmd | FileCheck %s --implicit-check-not=mesh_axes

mesh.cluster @m(shape = 2x3, names = ["x", "y"])

// CHECK-LABEL: func @rows_and_columns_need_nothing
// CHECK:         mesh.matmul %arg0, %arg1, {{.*}} (tensor<2x5xf32>, tensor<5x3xf32>, tensor<2x3xf32>)
func.func @rows_and_columns_need_nothing(
    %a: tensor<4x5xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>},
    %b: tensor<5x9xf32> {mesh.sharding = #mesh.shard<@m, [[], [1]]>})
    -> (tensor<4x9xf32> {mesh.sharding = #mesh.shard<@m, [[0], [1]]>}) {
  %zeros = arith.constant dense<0.0> : tensor<4x9xf32>
  %c = mesh.matmul %a, %b, %zeros contracting = [1] x [0]
      : (tensor<4x5xf32>, tensor<5x9xf32>, tensor<4x9xf32>) -> tensor<4x9xf32>
  return %c : tensor<4x9xf32>
}

// CHECK-LABEL: func @a_split_contraction_is_reduced
// CHECK:         %[[PART:.+]] = mesh.matmul %arg0, %arg1, {{.*}} (tensor<4x30xf32>, tensor<30x5xf32>,
// CHECK:         mesh.all_reduce %[[PART]] on @m mesh_axes = [1] {mesh.reason = "contraction over `y`"}
func.func @a_split_contraction_is_reduced(
    %a: tensor<4x90xf32> {mesh.sharding = #mesh.shard<@m, [[], [1]]>},
    %b: tensor<90x5xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>})
    -> (tensor<4x5xf32> {mesh.sharding = #mesh.shard<@m, [[]]>}) {
  %zeros = arith.constant dense<0.0> : tensor<4x5xf32>
  %c = mesh.matmul %a, %b, %zeros contracting = [1] x [0]
      : (tensor<4x90xf32>, tensor<90x5xf32>, tensor<4x5xf32>) -> tensor<4x5xf32>
  return %c : tensor<4x5xf32>
}

// All devices but the first start from the identity.
// CHECK-LABEL: func @an_init_counts_once
// CHECK:         %[[INIT:.+]] = linalg.generic {{.*}} ins(%arg2 :
// CHECK:           arith.select
// CHECK:         %[[PART:.+]] = mesh.matmul %arg0, %arg1, %[[INIT]]
// CHECK:         mesh.all_reduce %[[PART]] on @m mesh_axes = [1]
func.func @an_init_counts_once(
    %a: tensor<4x90xf32> {mesh.sharding = #mesh.shard<@m, [[], [1]]>},
    %b: tensor<90x5xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>},
    %init: tensor<4x5xf32> {mesh.sharding = #mesh.shard<@m, [[]]>})
    -> (tensor<4x5xf32> {mesh.sharding = #mesh.shard<@m, [[]]>}) {
  %c = mesh.matmul %a, %b, %init contracting = [1] x [0]
      : (tensor<4x90xf32>, tensor<90x5xf32>, tensor<4x5xf32>) -> tensor<4x5xf32>
  return %c : tensor<4x5xf32>
}

// Either may hold NaN there.
// CHECK-LABEL: func @padding_is_zeroed_in_both_inputs
// CHECK:         %[[A:.+]] = linalg.generic {{.*}} ins(%arg0 : tensor<4x31xf32>)
// CHECK:         %[[B:.+]] = linalg.generic {{.*}} ins(%arg1 : tensor<31x5xf32>)
// CHECK:         %[[PART:.+]] = mesh.matmul %[[A]], %[[B]],
// CHECK:         mesh.all_reduce %[[PART]] on @m mesh_axes = [1]
func.func @padding_is_zeroed_in_both_inputs(
    %a: tensor<4x91xf32> {mesh.sharding = #mesh.shard<@m, [[], [1]]>},
    %b: tensor<91x5xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>})
    -> (tensor<4x5xf32> {mesh.sharding = #mesh.shard<@m, [[]]>}) {
  %zeros = arith.constant dense<0.0> : tensor<4x5xf32>
  %c = mesh.matmul %a, %b, %zeros contracting = [1] x [0]
      : (tensor<4x91xf32>, tensor<91x5xf32>, tensor<4x5xf32>) -> tensor<4x5xf32>
  return %c : tensor<4x5xf32>
}

// They only make padded rows of the result.
// CHECK-LABEL: func @padded_rows_need_no_mask
// CHECK:         linalg.matmul ins(%arg0, %arg1 : tensor<3x5xf32>, tensor<5x4xf32>)
func.func @padded_rows_need_no_mask(
    %a: tensor<7x5xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>},
    %b: tensor<5x4xf32> {mesh.sharding = #mesh.shard<@m, [[]]>})
    -> (tensor<7x4xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>}) {
  %zeros = arith.constant dense<0.0> : tensor<7x4xf32>
  %c = linalg.matmul ins(%a, %b : tensor<7x5xf32>, tensor<5x4xf32>)
      outs(%zeros : tensor<7x4xf32>) -> tensor<7x4xf32>
  return %c : tensor<7x4xf32>
}
