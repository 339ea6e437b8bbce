#loc = loc("released_programs.py":176:0)
#loc1 = loc("released_programs.py":74:0)
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> ()>
module {
  mesh.cluster @mesh(shape = 2x3, names = ["x", "y"]) loc(#loc)
  func.func @manual(%arg0: tensor<3x2xi32> {mesh.global_type = tensor<5x6xi32>, mesh.sharding = #mesh.shard<@mesh, [[0], [1]]>} loc("released_programs.py":176:0), %arg1: tensor<2x3xi32> {mesh.global_type = tensor<6x3xi32>, mesh.sharding = #mesh.shard<@mesh, [[1]]>} loc("released_programs.py":176:0)) -> (tensor<3x3xi32> {mesh.global_type = tensor<5x3xi32>, mesh.sharding = #mesh.shard<@mesh, [[0]]>}, tensor<2x3xi32> {mesh.global_type = tensor<6x3xi32>, mesh.sharding = #mesh.shard<@mesh, [[1]]>}, tensor<2x3xi32> {mesh.global_type = tensor<2x3xi32>, mesh.sharding = #mesh.shard<@mesh, [[]]>}) attributes {mesh.per_device = @mesh} {
    %c0_i32 = arith.constant 0 : i32 loc(#loc1)
    %0 = mesh.permute %arg1 on @mesh mesh_axes = [1] pairs = [[0, 1], [1, 2], [2, 0]] : tensor<2x3xi32> -> tensor<2x3xi32> loc(#loc2)
    %1 = tensor.empty() : tensor<3x3xi32> loc(#loc1)
    %2 = linalg.fill ins(%c0_i32 : i32) outs(%1 : tensor<3x3xi32>) -> tensor<3x3xi32> loc(#loc1)
    %3 = mesh.matmul %arg0, %arg1, %2 contracting = [1] x [0] : (tensor<3x2xi32>, tensor<2x3xi32>, tensor<3x3xi32>) -> tensor<3x3xi32> loc(#loc1)
    %4 = mesh.all_reduce %3 on @mesh mesh_axes = [1] : tensor<3x3xi32> -> tensor<3x3xi32> loc(#loc1)
    %5 = mesh.process_multi_index on @mesh axes = [1] : index loc(#loc1)
    %6 = arith.index_cast %5 : index to i64 loc(#loc1)
    %7 = arith.trunci %6 : i64 to i32 loc(#loc1)
    %8 = tensor.empty() : tensor<i32> loc(#loc1)
    %9 = linalg.fill ins(%7 : i32) outs(%8 : tensor<i32>) -> tensor<i32> loc(#loc1)
    %10 = tensor.empty() : tensor<2x3xi32> loc(#loc1)
    %11 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%0, %9 : tensor<2x3xi32>, tensor<i32>) outs(%10 : tensor<2x3xi32>) {
    ^bb0(%in: i32 loc("released_programs.py":74:0), %in_0: i32 loc("released_programs.py":74:0), %out: i32 loc("released_programs.py":74:0)):
      %13 = arith.addi %in, %in_0 : i32 loc(#loc1)
      linalg.yield %13 : i32 loc(#loc1)
    } -> tensor<2x3xi32> loc(#loc1)
    %12 = mesh.all_reduce %arg1 on @mesh mesh_axes = [1] : tensor<2x3xi32> -> tensor<2x3xi32> loc(#loc1)
    return %4, %11, %12 : tensor<3x3xi32>, tensor<2x3xi32>, tensor<2x3xi32> loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc2 = loc("released_programs.py":72:0)
