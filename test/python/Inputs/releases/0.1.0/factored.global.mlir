#loc = loc("released_programs.py":176:0)
#loc1 = loc("released_programs.py":84:0)
#map = affine_map<(d0, d1) -> (d0, d1)>
module {
  mesh.cluster @mesh(shape = 2x4, names = ["x", "y"]) loc(#loc)
  func.func @factored(%arg0: tensor<8x8xf32> {mesh.sharding = #mesh.shard<@mesh, [[0], [1]]>} loc("released_programs.py":176:0)) -> (tensor<8x8xf32> {mesh.sharding = #mesh.shard<@mesh, [[1], [0]]>}) {
    %0 = tensor.empty() : tensor<8x8xf32> loc(#loc1)
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<8x8xf32>) outs(%0 : tensor<8x8xf32>) {
    ^bb0(%in: f32 loc("released_programs.py":84:0), %out: f32 loc("released_programs.py":84:0)):
      %cst = arith.constant 1.000000e+00 : f32 loc(#loc1)
      %2 = arith.addf %in, %cst : f32 loc(#loc1)
      linalg.yield %2 : f32 loc(#loc1)
    } -> tensor<8x8xf32> loc(#loc1)
    return %1 : tensor<8x8xf32> loc(#loc)
  } loc(#loc)
} loc(#loc)
