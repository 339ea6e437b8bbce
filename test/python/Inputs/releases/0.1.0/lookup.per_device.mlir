#loc = loc("released_programs.py":176:0)
#loc2 = loc("released_programs.py":40:0)
#map = affine_map<(d0, d1) -> (d0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1) -> (d1)>
module {
  mesh.cluster @mesh(shape = 2x3, names = ["x", "y"]) loc(#loc)
  func.func @lookup(%arg0: tensor<3x5xf32> {mesh.global_type = tensor<7x5xf32>, mesh.sharding = #mesh.shard<@mesh, [[1]]>} loc("released_programs.py":176:0), %arg1: tensor<3xi32> {mesh.global_type = tensor<5xi32>, mesh.sharding = #mesh.shard<@mesh, [[0]]>} loc("released_programs.py":176:0), %arg2: tensor<3x2xi64> {mesh.global_type = tensor<7x2xi64>, mesh.sharding = #mesh.shard<@mesh, [[1]]>} loc("released_programs.py":176:0)) -> (tensor<3x2xf32> {mesh.global_type = tensor<5x5xf32>, mesh.sharding = #mesh.shard<@mesh, [[0], [1]]>}, tensor<3x2xf32> {mesh.global_type = tensor<7x2xf32>, mesh.sharding = #mesh.shard<@mesh, [[1]]>}, tensor<2xi64> {mesh.global_type = tensor<5xi64>, mesh.sharding = #mesh.shard<@mesh, [[1]]>}) attributes {mesh.per_device = @mesh} {
    %c9223372036854775807_i64 = arith.constant 9223372036854775807 : i64 loc(#loc1)
    %cst = arith.constant 0xFF800000 : f32 loc(#loc2)
    %c7 = arith.constant 7 : index loc(#loc1)
    %c5 = arith.constant 5 : index loc(#loc1)
    %c3 = arith.constant 3 : index loc(#loc1)
    %c2 = arith.constant 2 : index loc(#loc2)
    %cst_0 = arith.constant 0.000000e+00 : f32 loc(#loc2)
    %0 = tensor.empty() : tensor<3x2xf32> loc(#loc2)
    %1 = tensor.empty() : tensor<3x6xf32> loc(#loc2)
    %2 = linalg.fill ins(%cst_0 : f32) outs(%1 : tensor<3x6xf32>) -> tensor<3x6xf32> loc(#loc2)
    %inserted_slice = tensor.insert_slice %arg0 into %2[0, 0] [3, 5] [1, 1] : tensor<3x5xf32> into tensor<3x6xf32> loc(#loc2)
    %3 = mesh.all_to_all %inserted_slice on @mesh mesh_axes = [1] split_axis = 1 concat_axis = 0 {mesh.reason = "table is [y, -], needed [-, y]"} : tensor<3x6xf32> -> tensor<9x2xf32> loc(#loc2)
    %extracted_slice = tensor.extract_slice %3[0, 0] [7, 2] [1, 1] : tensor<9x2xf32> to tensor<7x2xf32> loc(#loc2)
    %4 = mesh.process_multi_index on @mesh axes = [1] : index loc(#loc2)
    %5 = arith.muli %4, %c2 : index loc(#loc2)
    %6 = mesh.process_multi_index on @mesh axes = [0] : index loc(#loc2)
    %7 = arith.muli %6, %c3 : index loc(#loc2)
    %8 = arith.subi %c5, %7 : index loc(#loc2)
    %9 = arith.subi %c5, %5 : index loc(#loc2)
    %10 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<3xi32>) outs(%0 : tensor<3x2xf32>) {
    ^bb0(%in: i32 loc("released_programs.py":40:0), %out: f32 loc("released_programs.py":40:0)):
      %20 = linalg.index 0 : index loc(#loc2)
      %21 = arith.cmpi slt, %20, %8 : index loc(#loc2)
      %22 = linalg.index 1 : index loc(#loc2)
      %23 = arith.cmpi slt, %22, %9 : index loc(#loc2)
      %24 = arith.andi %21, %23 : i1 loc(#loc2)
      %25 = scf.if %24 -> (f32) {
        %26 = arith.extsi %in : i32 to i64 loc(#loc2)
        %27 = arith.index_cast %26 : i64 to index loc(#loc2)
        %28 = mesh.wrap_index %27, %c7 : index loc(#loc2)
        %extracted = tensor.extract %extracted_slice[%28, %22] : tensor<7x2xf32> loc(#loc2)
        scf.yield %extracted : f32 loc(#loc2)
      } else {
        scf.yield %out : f32 loc(#loc2)
      } loc(#loc2)
      linalg.yield %25 : f32 loc(#loc2)
    } -> tensor<3x2xf32> loc(#loc2)
    %11 = arith.muli %4, %c3 : index loc(#loc2)
    %12 = arith.subi %c7, %11 : index loc(#loc2)
    %13 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg2 : tensor<3x2xi64>) outs(%0 : tensor<3x2xf32>) {
    ^bb0(%in: i64 loc("released_programs.py":40:0), %out: f32 loc("released_programs.py":40:0)):
      %20 = linalg.index 0 : index loc(#loc2)
      %21 = arith.cmpi slt, %20, %12 : index loc(#loc2)
      %22 = scf.if %21 -> (f32) {
        %23 = arith.index_cast %in : i64 to index loc(#loc2)
        %24 = mesh.wrap_index %23, %c5 : index loc(#loc2)
        %extracted = tensor.extract %arg0[%20, %24] : tensor<3x5xf32> loc(#loc2)
        scf.yield %extracted : f32 loc(#loc2)
      } else {
        scf.yield %out : f32 loc(#loc2)
      } loc(#loc2)
      linalg.yield %22 : f32 loc(#loc2)
    } -> tensor<3x2xf32> loc(#loc2)
    %14 = tensor.empty() : tensor<2xf32> loc(#loc2)
    %15 = linalg.fill ins(%cst : f32) outs(%14 : tensor<2xf32>) -> tensor<2xf32> loc(#loc2)
    %reduced = linalg.reduce ins(%extracted_slice : tensor<7x2xf32>) outs(%15 : tensor<2xf32>) dimensions = [0] 
      (%in: f32 loc("released_programs.py":40:0), %init: f32 loc("released_programs.py":40:0)) {
        %20 = arith.maximumf %in, %init : f32 loc(#loc2)
        linalg.yield %20 : f32 loc(#loc2)
      } loc(#loc2)
    %16 = tensor.empty() : tensor<7x2xi64> loc(#loc2)
    %17 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%extracted_slice, %reduced : tensor<7x2xf32>, tensor<2xf32>) outs(%16 : tensor<7x2xi64>) {
    ^bb0(%in: f32 loc("released_programs.py":40:0), %in_2: f32 loc("released_programs.py":40:0), %out: i64 loc("released_programs.py":40:0)):
      %20 = linalg.index 0 : index loc(#loc2)
      %21 = arith.index_cast %20 : index to i64 loc(#loc2)
      %22 = arith.cmpf oeq, %in, %in_2 : f32 loc(#loc2)
      %23 = arith.cmpf une, %in, %in : f32 loc(#loc2)
      %24 = arith.ori %22, %23 : i1 loc(#loc2)
      %25 = arith.select %24, %21, %c9223372036854775807_i64 : i64 loc(#loc2)
      linalg.yield %25 : i64 loc(#loc2)
    } -> tensor<7x2xi64> loc(#loc2)
    %18 = tensor.empty() : tensor<2xi64> loc(#loc2)
    %19 = linalg.fill ins(%c9223372036854775807_i64 : i64) outs(%18 : tensor<2xi64>) -> tensor<2xi64> loc(#loc2)
    %reduced_1 = linalg.reduce ins(%17 : tensor<7x2xi64>) outs(%19 : tensor<2xi64>) dimensions = [0] 
      (%in: i64 loc("released_programs.py":40:0), %init: i64 loc("released_programs.py":40:0)) {
        %20 = arith.minsi %in, %init : i64 loc(#loc2)
        linalg.yield %20 : i64 loc(#loc2)
      } loc(#loc2)
    return %10, %13, %reduced_1 : tensor<3x2xf32>, tensor<3x2xf32>, tensor<2xi64> loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc1 = loc(unknown)
