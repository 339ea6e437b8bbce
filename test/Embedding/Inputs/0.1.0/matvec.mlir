mesh.cluster @m(shape = 2x3)

func.func @main(%a: tensor<8x6xf32> {mesh.sharding = #mesh.shard<@m, [[0], [1]]>},
                %x: tensor<6xf32>)
    -> (tensor<8xf32> {mesh.sharding = #mesh.shard<@m, [[0]]>}) {
  %y = toy.matvec %a, %x : (tensor<8x6xf32>, tensor<6xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}
