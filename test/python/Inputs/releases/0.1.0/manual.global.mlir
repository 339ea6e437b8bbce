#loc = loc("released_programs.py":176:0)
#loc1 = loc("released_programs.py":76:0)
#loc4 = loc("released_programs.py":74:0)
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> ()>
module {
  mesh.cluster @mesh(shape = 2x3, names = ["x", "y"]) loc(#loc)
  func.func @manual(%arg0: tensor<5x6xi32> {mesh.sharding = #mesh.shard<@mesh, [[0], [1]]>} loc("released_programs.py":176:0), %arg1: tensor<6x3xi32> {mesh.sharding = #mesh.shard<@mesh, [[1]]>} loc("released_programs.py":176:0)) -> (tensor<5x3xi32>, tensor<6x3xi32>, tensor<2x3xi32>) {
    %0:3 = mesh.manual on @mesh manual_axes = [1] in_shardings = [<@mesh, [[], [1]]>, <@mesh, [[1]]>] out_shardings = [<@mesh, [[]]>, <@mesh, [[1]]>, <@mesh, [[]]>] (%arg2: tensor<5x2xi32> loc("released_programs.py":76:0) = %arg0, %arg3: tensor<2x3xi32> loc("released_programs.py":76:0) = %arg1) {
      %1 = mesh.permute %arg3 on @mesh mesh_axes = [1] pairs = [[0, 1], [1, 2], [2, 0]] : tensor<2x3xi32> -> tensor<2x3xi32> loc(#loc2)
      %2 = mesh.pcast %arg3 on @mesh mesh_axes = [1] to <unreduced> : tensor<2x3xi32> loc(#loc3)
      %c0_i32 = arith.constant 0 : i32 loc(#loc4)
      %3 = tensor.empty() : tensor<5x3xi32> loc(#loc4)
      %4 = linalg.fill ins(%c0_i32 : i32) outs(%3 : tensor<5x3xi32>) -> tensor<5x3xi32> loc(#loc4)
      %5 = mesh.matmul %arg2, %arg3, %4 contracting = [1] x [0] : (tensor<5x2xi32>, tensor<2x3xi32>, tensor<5x3xi32>) -> tensor<5x3xi32> loc(#loc4)
      %6 = mesh.all_reduce %5 on @mesh mesh_axes = [1] : tensor<5x3xi32> -> tensor<5x3xi32> loc(#loc4)
      %c0_i64 = arith.constant 0 : i64 loc(#loc4)
      %7 = mesh.process_multi_index on @mesh axes = [1] : index loc(#loc4)
      %c3_i64 = arith.constant 3 : i64 loc(#loc4)
      %8 = arith.muli %c0_i64, %c3_i64 : i64 loc(#loc4)
      %9 = arith.index_cast %7 : index to i64 loc(#loc4)
      %10 = arith.addi %8, %9 : i64 loc(#loc4)
      %11 = arith.trunci %10 : i64 to i32 loc(#loc4)
      %12 = tensor.empty() : tensor<i32> loc(#loc4)
      %13 = linalg.fill ins(%11 : i32) outs(%12 : tensor<i32>) -> tensor<i32> loc(#loc4)
      %14 = tensor.empty() : tensor<2x3xi32> loc(#loc4)
      %15 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%1, %13 : tensor<2x3xi32>, tensor<i32>) outs(%14 : tensor<2x3xi32>) {
      ^bb0(%in: i32 loc("released_programs.py":74:0), %in_0: i32 loc("released_programs.py":74:0), %out: i32 loc("released_programs.py":74:0)):
        %17 = arith.addi %in, %in_0 : i32 loc(#loc4)
        linalg.yield %17 : i32 loc(#loc4)
      } -> tensor<2x3xi32> loc(#loc4)
      %16 = mesh.all_reduce %2 on @mesh mesh_axes = [1] : tensor<2x3xi32> -> tensor<2x3xi32> loc(#loc4)
      mesh.yield %6, %15, %16 : tensor<5x3xi32>, tensor<2x3xi32>, tensor<2x3xi32> loc(#loc1)
    } : (tensor<5x6xi32>, tensor<6x3xi32>) -> (tensor<5x3xi32>, tensor<6x3xi32>, tensor<2x3xi32>) loc(#loc1)
    return %0#0, %0#1, %0#2 : tensor<5x3xi32>, tensor<6x3xi32>, tensor<2x3xi32> loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc2 = loc("released_programs.py":72:0)
#loc3 = loc("released_programs.py":73:0)
