#loc = loc("released_programs.py":176:0)
#loc1 = loc("released_programs.py":45:0)
#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1) -> (d0)>
#map2 = affine_map<(d0, d1) -> (d0, d1)>
#map3 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map4 = affine_map<(d0, d1, d2) -> (d2)>
#map5 = affine_map<(d0, d1, d2) -> (d0, d1)>
module {
  mesh.cluster @mesh(shape = 2x3, names = ["x", "y"]) loc(#loc)
  func.func @scatter(%arg0: tensor<7x3xf32> {mesh.sharding = #mesh.shard<@mesh, [[1]]>} loc("released_programs.py":176:0), %arg1: tensor<5xi32> {mesh.sharding = #mesh.shard<@mesh, [[0]]>} loc("released_programs.py":176:0), %arg2: tensor<5x3xf32> {mesh.sharding = #mesh.shard<@mesh, [[0]]>} loc("released_programs.py":176:0)) -> (tensor<7x3xf32>, tensor<7x3xf32>) {
    %0 = tensor.empty() : tensor<5xi1> loc(#loc1)
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg1 : tensor<5xi32>) outs(%0 : tensor<5xi1>) {
    ^bb0(%in: i32 loc("released_programs.py":45:0), %out: i1 loc("released_programs.py":45:0)):
      %c0_i32 = arith.constant 0 : i32 loc(#loc1)
      %34 = arith.cmpi slt, %in, %c0_i32 : i32 loc(#loc1)
      linalg.yield %34 : i1 loc(#loc1)
    } -> tensor<5xi1> loc(#loc1)
    %2 = tensor.empty() : tensor<5xi32> loc(#loc1)
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg1 : tensor<5xi32>) outs(%2 : tensor<5xi32>) {
    ^bb0(%in: i32 loc("released_programs.py":45:0), %out: i32 loc("released_programs.py":45:0)):
      %c7_i32 = arith.constant 7 : i32 loc(#loc1)
      %34 = arith.addi %in, %c7_i32 : i32 loc(#loc1)
      linalg.yield %34 : i32 loc(#loc1)
    } -> tensor<5xi32> loc(#loc1)
    %4 = tensor.empty() : tensor<5xi32> loc(#loc1)
    %5 = linalg.generic {indexing_maps = [#map, #map, #map, #map], iterator_types = ["parallel"]} ins(%1, %arg1, %3 : tensor<5xi1>, tensor<5xi32>, tensor<5xi32>) outs(%4 : tensor<5xi32>) {
    ^bb0(%in: i1 loc("released_programs.py":45:0), %in_2: i32 loc("released_programs.py":45:0), %in_3: i32 loc("released_programs.py":45:0), %out: i32 loc("released_programs.py":45:0)):
      %34 = arith.select %in, %in_3, %in_2 : i32 loc(#loc1)
      linalg.yield %34 : i32 loc(#loc1)
    } -> tensor<5xi32> loc(#loc1)
    %6 = tensor.empty() : tensor<5x1xi32> loc(#loc1)
    %7 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel"]} ins(%5 : tensor<5xi32>) outs(%6 : tensor<5x1xi32>) {
    ^bb0(%in: i32 loc("released_programs.py":45:0), %out: i32 loc("released_programs.py":45:0)):
      linalg.yield %in : i32 loc(#loc1)
    } -> tensor<5x1xi32> loc(#loc1)
    %collapsed = tensor.collapse_shape %7 [[0, 1]] : tensor<5x1xi32> into tensor<5xi32> loc(#loc1)
    %8 = tensor.empty() : tensor<5xi32> loc(#loc1)
    %9 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%collapsed : tensor<5xi32>) outs(%8 : tensor<5xi32>) {
    ^bb0(%in: i32 loc("released_programs.py":45:0), %out: i32 loc("released_programs.py":45:0)):
      %c0_i32 = arith.constant 0 : i32 loc(#loc1)
      %c6_i32 = arith.constant 6 : i32 loc(#loc1)
      %34 = arith.maxsi %in, %c0_i32 : i32 loc(#loc1)
      %35 = arith.minsi %34, %c6_i32 : i32 loc(#loc1)
      linalg.yield %35 : i32 loc(#loc1)
    } -> tensor<5xi32> loc(#loc1)
    %10 = tensor.empty() : tensor<5xi1> loc(#loc1)
    %11 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel"]} ins(%9, %collapsed : tensor<5xi32>, tensor<5xi32>) outs(%10 : tensor<5xi1>) {
    ^bb0(%in: i32 loc("released_programs.py":45:0), %in_2: i32 loc("released_programs.py":45:0), %out: i1 loc("released_programs.py":45:0)):
      %34 = arith.cmpi eq, %in, %in_2 : i32 loc(#loc1)
      linalg.yield %34 : i1 loc(#loc1)
    } -> tensor<5xi1> loc(#loc1)
    %true = arith.constant true loc(#loc1)
    %12 = tensor.empty() : tensor<5xi1> loc(#loc1)
    %13 = linalg.fill ins(%true : i1) outs(%12 : tensor<5xi1>) -> tensor<5xi1> loc(#loc1)
    %14 = tensor.empty() : tensor<5xi1> loc(#loc1)
    %15 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel"]} ins(%13, %11 : tensor<5xi1>, tensor<5xi1>) outs(%14 : tensor<5xi1>) {
    ^bb0(%in: i1 loc("released_programs.py":45:0), %in_2: i1 loc("released_programs.py":45:0), %out: i1 loc("released_programs.py":45:0)):
      %34 = arith.andi %in, %in_2 : i1 loc(#loc1)
      linalg.yield %34 : i1 loc(#loc1)
    } -> tensor<5xi1> loc(#loc1)
    %16 = linalg.generic {indexing_maps = [#map3, #map4, #map4, #map5], iterator_types = ["parallel", "parallel", "reduction"]} ins(%arg2, %15, %9 : tensor<5x3xf32>, tensor<5xi1>, tensor<5xi32>) outs(%arg0 : tensor<7x3xf32>) {
    ^bb0(%in: f32 loc("released_programs.py":45:0), %in_2: i1 loc("released_programs.py":45:0), %in_3: i32 loc("released_programs.py":45:0), %out: f32 loc("released_programs.py":45:0)):
      %34 = arith.extsi %in_3 : i32 to i64 loc(#loc1)
      %35 = linalg.index 0 : index loc(#loc1)
      %36 = arith.index_cast %35 : index to i64 loc(#loc1)
      %c0_i64 = arith.constant 0 : i64 loc(#loc1)
      %37 = arith.subi %36, %c0_i64 : i64 loc(#loc1)
      %38 = arith.cmpi eq, %37, %34 : i64 loc(#loc1)
      %39 = arith.andi %in_2, %38 : i1 loc(#loc1)
      %cst = arith.constant 0.000000e+00 : f32 loc(#loc1)
      %40 = arith.select %39, %in, %cst : f32 loc(#loc1)
      %41 = arith.addf %out, %40 : f32 loc(#loc1)
      linalg.yield %41 : f32 loc(#loc1)
    } -> tensor<7x3xf32> loc(#loc1)
    %17 = tensor.empty() : tensor<5xi1> loc(#loc1)
    %18 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg1 : tensor<5xi32>) outs(%17 : tensor<5xi1>) {
    ^bb0(%in: i32 loc("released_programs.py":45:0), %out: i1 loc("released_programs.py":45:0)):
      %c0_i32 = arith.constant 0 : i32 loc(#loc1)
      %34 = arith.cmpi slt, %in, %c0_i32 : i32 loc(#loc1)
      linalg.yield %34 : i1 loc(#loc1)
    } -> tensor<5xi1> loc(#loc1)
    %19 = tensor.empty() : tensor<5xi32> loc(#loc1)
    %20 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg1 : tensor<5xi32>) outs(%19 : tensor<5xi32>) {
    ^bb0(%in: i32 loc("released_programs.py":45:0), %out: i32 loc("released_programs.py":45:0)):
      %c7_i32 = arith.constant 7 : i32 loc(#loc1)
      %34 = arith.addi %in, %c7_i32 : i32 loc(#loc1)
      linalg.yield %34 : i32 loc(#loc1)
    } -> tensor<5xi32> loc(#loc1)
    %21 = tensor.empty() : tensor<5xi32> loc(#loc1)
    %22 = linalg.generic {indexing_maps = [#map, #map, #map, #map], iterator_types = ["parallel"]} ins(%18, %arg1, %20 : tensor<5xi1>, tensor<5xi32>, tensor<5xi32>) outs(%21 : tensor<5xi32>) {
    ^bb0(%in: i1 loc("released_programs.py":45:0), %in_2: i32 loc("released_programs.py":45:0), %in_3: i32 loc("released_programs.py":45:0), %out: i32 loc("released_programs.py":45:0)):
      %34 = arith.select %in, %in_3, %in_2 : i32 loc(#loc1)
      linalg.yield %34 : i32 loc(#loc1)
    } -> tensor<5xi32> loc(#loc1)
    %23 = tensor.empty() : tensor<5x1xi32> loc(#loc1)
    %24 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel"]} ins(%22 : tensor<5xi32>) outs(%23 : tensor<5x1xi32>) {
    ^bb0(%in: i32 loc("released_programs.py":45:0), %out: i32 loc("released_programs.py":45:0)):
      linalg.yield %in : i32 loc(#loc1)
    } -> tensor<5x1xi32> loc(#loc1)
    %collapsed_0 = tensor.collapse_shape %24 [[0, 1]] : tensor<5x1xi32> into tensor<5xi32> loc(#loc1)
    %25 = tensor.empty() : tensor<5xi32> loc(#loc1)
    %26 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%collapsed_0 : tensor<5xi32>) outs(%25 : tensor<5xi32>) {
    ^bb0(%in: i32 loc("released_programs.py":45:0), %out: i32 loc("released_programs.py":45:0)):
      %c0_i32 = arith.constant 0 : i32 loc(#loc1)
      %c6_i32 = arith.constant 6 : i32 loc(#loc1)
      %34 = arith.maxsi %in, %c0_i32 : i32 loc(#loc1)
      %35 = arith.minsi %34, %c6_i32 : i32 loc(#loc1)
      linalg.yield %35 : i32 loc(#loc1)
    } -> tensor<5xi32> loc(#loc1)
    %27 = tensor.empty() : tensor<5xi1> loc(#loc1)
    %28 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel"]} ins(%26, %collapsed_0 : tensor<5xi32>, tensor<5xi32>) outs(%27 : tensor<5xi1>) {
    ^bb0(%in: i32 loc("released_programs.py":45:0), %in_2: i32 loc("released_programs.py":45:0), %out: i1 loc("released_programs.py":45:0)):
      %34 = arith.cmpi eq, %in, %in_2 : i32 loc(#loc1)
      linalg.yield %34 : i1 loc(#loc1)
    } -> tensor<5xi1> loc(#loc1)
    %true_1 = arith.constant true loc(#loc1)
    %29 = tensor.empty() : tensor<5xi1> loc(#loc1)
    %30 = linalg.fill ins(%true_1 : i1) outs(%29 : tensor<5xi1>) -> tensor<5xi1> loc(#loc1)
    %31 = tensor.empty() : tensor<5xi1> loc(#loc1)
    %32 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel"]} ins(%30, %28 : tensor<5xi1>, tensor<5xi1>) outs(%31 : tensor<5xi1>) {
    ^bb0(%in: i1 loc("released_programs.py":45:0), %in_2: i1 loc("released_programs.py":45:0), %out: i1 loc("released_programs.py":45:0)):
      %34 = arith.andi %in, %in_2 : i1 loc(#loc1)
      linalg.yield %34 : i1 loc(#loc1)
    } -> tensor<5xi1> loc(#loc1)
    %33 = linalg.generic {indexing_maps = [#map3, #map4, #map4, #map5], iterator_types = ["parallel", "parallel", "reduction"]} ins(%arg2, %32, %26 : tensor<5x3xf32>, tensor<5xi1>, tensor<5xi32>) outs(%arg0 : tensor<7x3xf32>) {
    ^bb0(%in: f32 loc("released_programs.py":45:0), %in_2: i1 loc("released_programs.py":45:0), %in_3: i32 loc("released_programs.py":45:0), %out: f32 loc("released_programs.py":45:0)):
      %34 = arith.extsi %in_3 : i32 to i64 loc(#loc1)
      %35 = linalg.index 0 : index loc(#loc1)
      %36 = arith.index_cast %35 : index to i64 loc(#loc1)
      %c0_i64 = arith.constant 0 : i64 loc(#loc1)
      %37 = arith.subi %36, %c0_i64 : i64 loc(#loc1)
      %38 = arith.cmpi eq, %37, %34 : i64 loc(#loc1)
      %39 = arith.andi %in_2, %38 : i1 loc(#loc1)
      %cst = arith.constant 0xFF800000 : f32 loc(#loc1)
      %40 = arith.select %39, %in, %cst : f32 loc(#loc1)
      %41 = arith.maximumf %out, %40 : f32 loc(#loc1)
      linalg.yield %41 : f32 loc(#loc1)
    } -> tensor<7x3xf32> loc(#loc1)
    return %16, %33 : tensor<7x3xf32>, tensor<7x3xf32> loc(#loc)
  } loc(#loc)
} loc(#loc)
