#loc = loc("released_programs.py":176:0)
#loc1 = loc("released_programs.py":40:0)
#map = affine_map<(d0, d1) -> (d0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1) -> (d1)>
module {
  mesh.cluster @mesh(shape = 2x3, names = ["x", "y"]) loc(#loc)
  func.func @lookup(%arg0: tensor<7x5xf32> {mesh.sharding = #mesh.shard<@mesh, [[1]]>} loc("released_programs.py":176:0), %arg1: tensor<5xi32> {mesh.sharding = #mesh.shard<@mesh, [[0]]>} loc("released_programs.py":176:0), %arg2: tensor<7x2xi64> {mesh.sharding = #mesh.shard<@mesh, [[1]]>} loc("released_programs.py":176:0)) -> (tensor<5x5xf32>, tensor<7x2xf32>, tensor<5xi64>) {
    %0 = tensor.empty() : tensor<5x5xf32> loc(#loc1)
    %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<5xi32>) outs(%0 : tensor<5x5xf32>) {
    ^bb0(%in: i32 loc("released_programs.py":40:0), %out: f32 loc("released_programs.py":40:0)):
      %10 = arith.extsi %in : i32 to i64 loc(#loc1)
      %11 = arith.index_cast %10 : i64 to index loc(#loc1)
      %c7 = arith.constant 7 : index loc(#loc1)
      %12 = mesh.wrap_index %11, %c7 : index loc(#loc1)
      %13 = linalg.index 1 : index loc(#loc1)
      %extracted = tensor.extract %arg0[%12, %13] : tensor<7x5xf32> loc(#loc1)
      linalg.yield %extracted : f32 loc(#loc1)
    } -> tensor<5x5xf32> loc(#loc1)
    %2 = tensor.empty() : tensor<7x2xf32> loc(#loc1)
    %3 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg2 : tensor<7x2xi64>) outs(%2 : tensor<7x2xf32>) {
    ^bb0(%in: i64 loc("released_programs.py":40:0), %out: f32 loc("released_programs.py":40:0)):
      %10 = linalg.index 0 : index loc(#loc1)
      %11 = linalg.index 1 : index loc(#loc1)
      %12 = arith.index_cast %in : i64 to index loc(#loc1)
      %c5 = arith.constant 5 : index loc(#loc1)
      %13 = mesh.wrap_index %12, %c5 : index loc(#loc1)
      %extracted = tensor.extract %arg0[%10, %13] : tensor<7x5xf32> loc(#loc1)
      linalg.yield %extracted : f32 loc(#loc1)
    } -> tensor<7x2xf32> loc(#loc1)
    %cst = arith.constant 0xFF800000 : f32 loc(#loc1)
    %4 = tensor.empty() : tensor<5xf32> loc(#loc1)
    %5 = linalg.fill ins(%cst : f32) outs(%4 : tensor<5xf32>) -> tensor<5xf32> loc(#loc1)
    %reduced = linalg.reduce ins(%arg0 : tensor<7x5xf32>) outs(%5 : tensor<5xf32>) dimensions = [0] 
      (%in: f32 loc("released_programs.py":40:0), %init: f32 loc("released_programs.py":40:0)) {
        %10 = arith.maximumf %in, %init : f32 loc(#loc1)
        linalg.yield %10 : f32 loc(#loc1)
      } loc(#loc1)
    %6 = tensor.empty() : tensor<7x5xi64> loc(#loc1)
    %7 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg0, %reduced : tensor<7x5xf32>, tensor<5xf32>) outs(%6 : tensor<7x5xi64>) {
    ^bb0(%in: f32 loc("released_programs.py":40:0), %in_1: f32 loc("released_programs.py":40:0), %out: i64 loc("released_programs.py":40:0)):
      %c0_i64 = arith.constant 0 : i64 loc(#loc1)
      %c7_i64 = arith.constant 7 : i64 loc(#loc1)
      %10 = arith.muli %c0_i64, %c7_i64 : i64 loc(#loc1)
      %11 = linalg.index 0 : index loc(#loc1)
      %12 = arith.index_cast %11 : index to i64 loc(#loc1)
      %13 = arith.addi %10, %12 : i64 loc(#loc1)
      %14 = arith.cmpf oeq, %in, %in_1 : f32 loc(#loc1)
      %15 = arith.cmpf une, %in, %in : f32 loc(#loc1)
      %16 = arith.ori %14, %15 : i1 loc(#loc1)
      %c9223372036854775807_i64_2 = arith.constant 9223372036854775807 : i64 loc(#loc1)
      %17 = arith.select %16, %13, %c9223372036854775807_i64_2 : i64 loc(#loc1)
      linalg.yield %17 : i64 loc(#loc1)
    } -> tensor<7x5xi64> loc(#loc1)
    %c9223372036854775807_i64 = arith.constant 9223372036854775807 : i64 loc(#loc1)
    %8 = tensor.empty() : tensor<5xi64> loc(#loc1)
    %9 = linalg.fill ins(%c9223372036854775807_i64 : i64) outs(%8 : tensor<5xi64>) -> tensor<5xi64> loc(#loc1)
    %reduced_0 = linalg.reduce ins(%7 : tensor<7x5xi64>) outs(%9 : tensor<5xi64>) dimensions = [0] 
      (%in: i64 loc("released_programs.py":40:0), %init: i64 loc("released_programs.py":40:0)) {
        %10 = arith.minsi %in, %init : i64 loc(#loc1)
        linalg.yield %10 : i64 loc(#loc1)
      } loc(#loc1)
    return %1, %3, %reduced_0 : tensor<5x5xf32>, tensor<7x2xf32>, tensor<5xi64> loc(#loc)
  } loc(#loc)
} loc(#loc)
