#loc = loc("released_programs.py":176:0)
#loc1 = loc("released_programs.py":58:0)
#loc2 = loc("released_programs.py":59:0)
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0) -> (d0)>
module {
  mesh.cluster @mesh(shape = 2x3, names = ["x", "y"]) loc(#loc)
  func.func @movement(%arg0: tensor<11x3xi32> {mesh.sharding = #mesh.shard<@mesh, [[1], [0]]>} loc("released_programs.py":176:0)) -> (tensor<11x3xi64> {mesh.sharding = #mesh.shard<@mesh, [[1]]>}, tensor<11x3xi32> {mesh.sharding = #mesh.shard<@mesh, [[1]]>}, tensor<17x3xi32> {mesh.sharding = #mesh.shard<@mesh, [[1]]>}, tensor<33xi32> {mesh.sharding = #mesh.shard<@mesh, [[1]]>}) {
    %0 = tensor.empty() : tensor<11x3xi32> loc(#loc1)
    %1 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel", "parallel"]} outs(%0 : tensor<11x3xi32>) {
    ^bb0(%out: i32 loc("released_programs.py":58:0)):
      %11 = linalg.index 0 : index loc(#loc1)
      %c10 = arith.constant 10 : index loc(#loc1)
      %12 = arith.subi %c10, %11 : index loc(#loc1)
      %13 = linalg.index 1 : index loc(#loc1)
      %extracted = tensor.extract %arg0[%12, %13] : tensor<11x3xi32> loc(#loc1)
      linalg.yield %extracted : i32 loc(#loc1)
    } -> tensor<11x3xi32> loc(#loc1)
    %extracted_slice = tensor.extract_slice %arg0[1, 0] [5, 3] [2, 1] : tensor<11x3xi32> to tensor<5x3xi32> loc(#loc1)
    %c0_i32 = arith.constant 0 : i32 loc(#loc1)
    %padded = tensor.pad %extracted_slice low[1, 0] high[0, 0] {
    ^bb0(%arg1: index loc("released_programs.py":58:0), %arg2: index loc("released_programs.py":58:0)):
      tensor.yield %c0_i32 : i32 loc(#loc1)
    } : tensor<5x3xi32> to tensor<6x3xi32> loc(#loc1)
    %concat = tensor.concat dim(0) %1, %padded : (tensor<11x3xi32>, tensor<6x3xi32>) -> tensor<17x3xi32> loc(#loc1)
    %2 = tensor.empty() : tensor<11x3xi64> loc(#loc2)
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<11x3xi32>) outs(%2 : tensor<11x3xi64>) {
    ^bb0(%in: i32 loc("released_programs.py":59:0), %out: i64 loc("released_programs.py":59:0)):
      %11 = arith.extsi %in : i32 to i64 loc(#loc2)
      linalg.yield %11 : i64 loc(#loc2)
    } -> tensor<11x3xi64> loc(#loc2)
    %c0_i64 = arith.constant 0 : i64 loc(#loc2)
    %4 = tensor.empty() : tensor<3xi64> loc(#loc2)
    %5 = linalg.fill ins(%c0_i64 : i64) outs(%4 : tensor<3xi64>) -> tensor<3xi64> loc(#loc2)
    %c0_i64_0 = arith.constant 0 : i64 loc(#loc2)
    %6 = tensor.empty() : tensor<11x3xi64> loc(#loc2)
    %7 = linalg.fill ins(%c0_i64_0 : i64) outs(%6 : tensor<11x3xi64>) -> tensor<11x3xi64> loc(#loc2)
    %c0 = arith.constant 0 : index loc(#loc2)
    %c11 = arith.constant 11 : index loc(#loc2)
    %c1 = arith.constant 1 : index loc(#loc2)
    %8:2 = scf.for %arg1 = %c0 to %c11 step %c1 iter_args(%arg2 = %5, %arg3 = %7) -> (tensor<3xi64>, tensor<11x3xi64>) {
      %extracted_slice_1 = tensor.extract_slice %3[%arg1, 0] [1, 3] [1, 1] : tensor<11x3xi64> to tensor<1x3xi64> loc(#loc2)
      %collapsed_2 = tensor.collapse_shape %extracted_slice_1 [[0, 1]] : tensor<1x3xi64> into tensor<3xi64> loc(#loc2)
      %11 = tensor.empty() : tensor<3xi64> loc(#loc2)
      %12 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel"]} ins(%arg2, %collapsed_2 : tensor<3xi64>, tensor<3xi64>) outs(%11 : tensor<3xi64>) {
      ^bb0(%in: i64 loc("released_programs.py":59:0), %in_3: i64 loc("released_programs.py":59:0), %out: i64 loc("released_programs.py":59:0)):
        %13 = arith.addi %in, %in_3 : i64 loc(#loc2)
        linalg.yield %13 : i64 loc(#loc2)
      } -> tensor<3xi64> loc(#loc2)
      %expanded = tensor.expand_shape %12 [[0, 1]] output_shape [1, 3] : tensor<3xi64> into tensor<1x3xi64> loc(#loc2)
      %inserted_slice = tensor.insert_slice %expanded into %arg3[%arg1, 0] [1, 3] [1, 1] : tensor<1x3xi64> into tensor<11x3xi64> loc(#loc2)
      scf.yield %12, %inserted_slice : tensor<3xi64>, tensor<11x3xi64> loc(#loc2)
    } loc(#loc2)
    %9 = tensor.empty() : tensor<11x3xi32> loc(#loc2)
    %10 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel", "parallel"]} outs(%9 : tensor<11x3xi32>) {
    ^bb0(%out: i32 loc("released_programs.py":59:0)):
      %11 = linalg.index 0 : index loc(#loc2)
      %c9 = arith.constant 9 : index loc(#loc2)
      %12 = arith.addi %11, %c9 : index loc(#loc2)
      %c11_1 = arith.constant 11 : index loc(#loc2)
      %13 = arith.remui %12, %c11_1 : index loc(#loc2)
      %14 = linalg.index 1 : index loc(#loc2)
      %extracted = tensor.extract %arg0[%13, %14] : tensor<11x3xi32> loc(#loc2)
      linalg.yield %extracted : i32 loc(#loc2)
    } -> tensor<11x3xi32> loc(#loc2)
    %collapsed = tensor.collapse_shape %arg0 [[0, 1]] : tensor<11x3xi32> into tensor<33xi32> loc(#loc2)
    return %8#1, %10, %concat, %collapsed : tensor<11x3xi64>, tensor<11x3xi32>, tensor<17x3xi32>, tensor<33xi32> loc(#loc)
  } loc(#loc)
} loc(#loc)
