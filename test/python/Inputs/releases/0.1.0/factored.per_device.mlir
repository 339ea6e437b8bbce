#loc = loc("released_programs.py":176:0)
#loc2 = loc("released_programs.py":84:0)
#map = affine_map<(d0, d1) -> (d0, d1)>
module {
  mesh.cluster @mesh(shape = 2x4, names = ["x", "y"]) loc(#loc)
  mesh.cluster @mesh_2x2x2(shape = 2x2x2, names = ["x", "y.0", "y.1"]) loc(#loc)
  func.func @factored(%arg0: tensor<4x2xf32> {mesh.global_type = tensor<8x8xf32>, mesh.sharding = #mesh.shard<@mesh, [[0], [1]]>} loc("released_programs.py":176:0)) -> (tensor<2x4xf32> {mesh.global_type = tensor<8x8xf32>, mesh.sharding = #mesh.shard<@mesh, [[1], [0]]>}) attributes {mesh.per_device = @mesh} {
    %cst = arith.constant 1.000000e+00 : f32 loc(#loc1)
    %0 = tensor.empty() : tensor<4x2xf32> loc(#loc2)
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<4x2xf32>) outs(%0 : tensor<4x2xf32>) {
    ^bb0(%in: f32 loc("released_programs.py":84:0), %out: f32 loc("released_programs.py":84:0)):
      %4 = arith.addf %in, %cst : f32 loc(#loc2)
      linalg.yield %4 : f32 loc(#loc2)
    } -> tensor<4x2xf32> loc(#loc2)
    %2 = mesh.all_to_all %1 on @mesh_2x2x2 mesh_axes = [2] split_axis = 0 concat_axis = 1 {mesh.reason = "result 0 is [x, y], needed [y, x]"} : tensor<4x2xf32> -> tensor<2x4xf32> loc(#loc)
    %3 = mesh.permute %2 on @mesh_2x2x2 mesh_axes = [1, 0] source_axes = [0, 1] {mesh.reason = "result 0 is [x, y], needed [y, x]"} : tensor<2x4xf32> -> tensor<2x4xf32> loc(#loc)
    return %3 : tensor<2x4xf32> loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc1 = loc(unknown)
