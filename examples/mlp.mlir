// maximum(x @ w1, 0) @ w2, with the batch split over `data` and the hidden layer over `model`.
//
//   mesh-opt examples/mlp.mlir --mesh-spmd
//   mesh-run examples/mlp.mlir --check --report

mesh.cluster @mesh(shape = 2x4, names = ["data", "model"])

func.func @mlp(
    %x: tensor<2048x768xf32> {mesh.sharding = #mesh.shard<@mesh, [[0]]>},
    %w1: tensor<768x3072xf32> {mesh.sharding = #mesh.shard<@mesh, [[], [1]]>},
    %w2: tensor<3072x768xf32> {mesh.sharding = #mesh.shard<@mesh, [[1]]>})
    -> (tensor<2048x768xf32> {mesh.sharding = #mesh.shard<@mesh, [[0]]>}) {
  %wide = arith.constant dense<0.0> : tensor<2048x3072xf32>
  %narrow = arith.constant dense<0.0> : tensor<2048x768xf32>
  %up = linalg.matmul ins(%x, %w1 : tensor<2048x768xf32>, tensor<768x3072xf32>)
      outs(%wide : tensor<2048x3072xf32>) -> tensor<2048x3072xf32>
  %hidden = arith.maximumf %up, %wide : tensor<2048x3072xf32>
  %y = linalg.matmul ins(%hidden, %w2 : tensor<2048x3072xf32>, tensor<3072x768xf32>)
      outs(%narrow : tensor<2048x768xf32>) -> tensor<2048x768xf32>
  return %y : tensor<2048x768xf32>
}
