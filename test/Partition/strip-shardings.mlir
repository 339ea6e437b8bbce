// RUN: mesh-opt %s --mesh-strip-shardings | FileCheck %s --implicit-check-not=mesh.

mesh.cluster @m(shape = 2x3)

// CHECK:      func @main(%[[X:.+]]: tensor<6xf32>) -> tensor<6xf32>
// CHECK-NEXT:   return %[[X]]
func.func @main(%x: tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>})
    -> (tensor<6xf32> {mesh.sharding = #mesh.shard<@m, [[]]>}) {
  %y = mesh.shard %x to <@m, [[1]]> : tensor<6xf32>
  return %y : tensor<6xf32>
}
