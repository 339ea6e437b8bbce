// RUN: mesh-opt %s --allow-unregistered-dialect --mesh-print-rules | FileCheck %s

mesh.cluster @m(shape = 2x3, names = ["x", "y"])
func.func private @ruled(tensor<6x5xf32>) -> tensor<6xf32> attributes {mesh.rule = "a*->a"}
func.func private @declared(tensor<6x5xf32> {mesh.sharding = #mesh.shard<@m, [[1]]>}, i32) -> tensor<6xf32>

func.func @main(%a: tensor<6x4x7xf32>, %w: tensor<4x5xf32>, %n: i32) {
  // CHECK: factor_rule = "([a, b, *], [b, *]) -> ([a, *]); a = 6 even, b = 4 sum even; 48 flops"
  %0 = "own.product"(%a, %w) {mesh.rule = "bk*,k*->b*"} : (tensor<6x4x7xf32>, tensor<4x5xf32>) -> tensor<6x5xf32>
  // CHECK: factor_rule = "([a, *]) -> ([a]); a = 6 even"
  %1 = call @ruled(%0) : (tensor<6x5xf32>) -> tensor<6xf32>
  // CHECK: factor_rule = "declared ([y, -]) -> ([-])"
  %2 = call @declared(%0, %n) : (tensor<6x5xf32>, i32) -> tensor<6xf32>
  return
}
