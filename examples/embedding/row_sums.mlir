mesh.cluster @m(shape = 2x3)

// 7 columns do not divide over 3 devices, and %a is a pending sum over the other 2.
func.func @main(%a: tensor<4x7xf32> {mesh.sharding = #mesh.shard<@m, [[], [1]], partial = sum[0]>})
    -> (tensor<4xf32> {mesh.sharding = #mesh.shard<@m, [[]]>}) {
  %0 = toy.row_sums %a : (tensor<4x7xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
