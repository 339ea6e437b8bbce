#loc = loc("released_programs.py":176:0)
#loc2 = loc("released_programs.py":36:0)
#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
module {
  mesh.cluster @mesh(shape = 2x3, names = ["x", "y"]) loc(#loc)
  func.func @matmul(%arg0: tensor<2x3x4xf32> {mesh.global_type = tensor<2x5x4xf32>, mesh.sharding = #mesh.shard<@mesh, [[], [0]]>} loc("released_programs.py":176:0), %arg1: tensor<4x3xf32> {mesh.global_type = tensor<4x7xf32>, mesh.sharding = #mesh.shard<@mesh, [[], [1]]>} loc("released_programs.py":176:0), %arg2: tensor<3x3xf32> {mesh.global_type = tensor<7x3xf32>, mesh.sharding = #mesh.shard<@mesh, [[1]]>} loc("released_programs.py":176:0)) -> (tensor<2x3x1xf32> {mesh.global_type = tensor<2x5x3xf32>, mesh.sharding = #mesh.shard<@mesh, [[], [0], [1]]>}) attributes {mesh.per_device = @mesh} {
    %c7 = arith.constant 7 : index loc(#loc1)
    %c3 = arith.constant 3 : index loc(#loc2)
    %cst = arith.constant 0.000000e+00 : f32 loc(#loc1)
    %0 = tensor.empty() : tensor<2x3x3xf32> loc(#loc2)
    %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<2x3x3xf32>) -> tensor<2x3x3xf32> loc(#loc2)
    %2 = mesh.matmul %arg0, %arg1, %1 contracting = [2] x [0] : (tensor<2x3x4xf32>, tensor<4x3xf32>, tensor<2x3x3xf32>) -> tensor<2x3x3xf32> loc(#loc2)
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2 : tensor<2x3x3xf32>) outs(%0 : tensor<2x3x3xf32>) {
    ^bb0(%in: f32 loc("released_programs.py":36:0), %out: f32 loc("released_programs.py":36:0)):
      %12 = arith.maximumf %in, %cst : f32 loc(#loc2)
      linalg.yield %12 : f32 loc(#loc2)
    } -> tensor<2x3x3xf32> loc(#loc2)
    %4 = mesh.process_multi_index on @mesh axes = [1] : index loc(#loc2)
    %5 = arith.muli %4, %c3 : index loc(#loc2)
    %6 = arith.subi %c7, %5 : index loc(#loc2)
    %7 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%3 : tensor<2x3x3xf32>) outs(%0 : tensor<2x3x3xf32>) {
    ^bb0(%in: f32 loc("released_programs.py":36:0), %out: f32 loc("released_programs.py":36:0)):
      %12 = linalg.index 2 : index loc(#loc2)
      %13 = arith.cmpi slt, %12, %6 : index loc(#loc2)
      %14 = arith.select %13, %in, %cst : f32 loc(#loc2)
      linalg.yield %14 : f32 loc(#loc2)
    } -> tensor<2x3x3xf32> loc(#loc2)
    %8 = tensor.empty() : tensor<3x3xf32> loc(#loc2)
    %9 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg2 : tensor<3x3xf32>) outs(%8 : tensor<3x3xf32>) {
    ^bb0(%in: f32 loc("released_programs.py":176:0), %out: f32 loc("released_programs.py":36:0)):
      %12 = linalg.index 0 : index loc(#loc2)
      %13 = arith.cmpi slt, %12, %6 : index loc(#loc2)
      %14 = arith.select %13, %in, %cst : f32 loc(#loc2)
      linalg.yield %14 : f32 loc(#loc2)
    } -> tensor<3x3xf32> loc(#loc2)
    %10 = mesh.matmul %7, %9, %1 contracting = [2] x [0] : (tensor<2x3x3xf32>, tensor<3x3xf32>, tensor<2x3x3xf32>) -> tensor<2x3x3xf32> loc(#loc2)
    %11 = mesh.reduce_scatter %10 on @mesh mesh_axes = [1] scatter_axis = 2 {mesh.reason = "contraction over `y`"} : tensor<2x3x3xf32> -> tensor<2x3x1xf32> loc(#loc2)
    return %11 : tensor<2x3x1xf32> loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc1 = loc(unknown)
