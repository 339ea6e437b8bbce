#loc = loc("released_programs.py":176:0)
#loc1 = loc("released_programs.py":36:0)
#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
module {
  mesh.cluster @mesh(shape = 2x3, names = ["x", "y"]) loc(#loc)
  func.func @matmul(%arg0: tensor<2x5x4xf32> {mesh.sharding = #mesh.shard<@mesh, [[], [0]]>} loc("released_programs.py":176:0), %arg1: tensor<4x7xf32> {mesh.sharding = #mesh.shard<@mesh, [[], [1]]>} loc("released_programs.py":176:0), %arg2: tensor<7x3xf32> {mesh.sharding = #mesh.shard<@mesh, [[1]]>} loc("released_programs.py":176:0)) -> tensor<2x5x3xf32> {
    %cst = arith.constant 0.000000e+00 : f32 loc(#loc1)
    %0 = tensor.empty() : tensor<2x5x7xf32> loc(#loc1)
    %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2x5x7xf32>) -> tensor<2x5x7xf32> loc(#loc1)
    %2 = mesh.matmul %arg0, %arg1, %1 contracting = [2] x [0] : (tensor<2x5x4xf32>, tensor<4x7xf32>, tensor<2x5x7xf32>) -> tensor<2x5x7xf32> loc(#loc1)
    %3 = tensor.empty() : tensor<2x5x7xf32> loc(#loc1)
    %4 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2 : tensor<2x5x7xf32>) outs(%3 : tensor<2x5x7xf32>) {
    ^bb0(%in: f32 loc("released_programs.py":36:0), %out: f32 loc("released_programs.py":36:0)):
      %cst_1 = arith.constant 0.000000e+00 : f32 loc(#loc1)
      %9 = arith.maximumf %in, %cst_1 : f32 loc(#loc1)
      linalg.yield %9 : f32 loc(#loc1)
    } -> tensor<2x5x7xf32> loc(#loc1)
    %5 = mesh.shard %4 to <@mesh, [[], [0], [1]]> : tensor<2x5x7xf32> loc(#loc1)
    %cst_0 = arith.constant 0.000000e+00 : f32 loc(#loc1)
    %6 = tensor.empty() : tensor<2x5x3xf32> loc(#loc1)
    %7 = linalg.fill ins(%cst_0 : f32) outs(%6 : tensor<2x5x3xf32>) -> tensor<2x5x3xf32> loc(#loc1)
    %8 = mesh.matmul %5, %arg2, %7 contracting = [2] x [0] : (tensor<2x5x7xf32>, tensor<7x3xf32>, tensor<2x5x3xf32>) -> tensor<2x5x3xf32> loc(#loc1)
    return %8 : tensor<2x5x3xf32> loc(#loc)
  } loc(#loc)
} loc(#loc)
