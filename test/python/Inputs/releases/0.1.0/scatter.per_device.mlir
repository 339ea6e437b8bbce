#loc = loc("released_programs.py":176:0)
#loc2 = loc("released_programs.py":45:0)
#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1) -> (d0)>
#map2 = affine_map<(d0, d1) -> (d0, d1)>
#map3 = affine_map<(d0, d1, d2) -> (d2, d1)>
#map4 = affine_map<(d0, d1, d2) -> (d2)>
#map5 = affine_map<(d0, d1, d2) -> (d0, d1)>
module {
  mesh.cluster @mesh(shape = 2x3, names = ["x", "y"]) loc(#loc)
  func.func @scatter(%arg0: tensor<3x3xf32> {mesh.global_type = tensor<7x3xf32>, mesh.sharding = #mesh.shard<@mesh, [[1]]>} loc("released_programs.py":176:0), %arg1: tensor<3xi32> {mesh.global_type = tensor<5xi32>, mesh.sharding = #mesh.shard<@mesh, [[0]]>} loc("released_programs.py":176:0), %arg2: tensor<3x3xf32> {mesh.global_type = tensor<5x3xf32>, mesh.sharding = #mesh.shard<@mesh, [[0]]>} loc("released_programs.py":176:0)) -> (tensor<3x2xf32> {mesh.global_type = tensor<7x3xf32>, mesh.sharding = #mesh.shard<@mesh, [[1], [0]]>}, tensor<3x2xf32> {mesh.global_type = tensor<7x3xf32>, mesh.sharding = #mesh.shard<@mesh, [[1], [0]]>}) attributes {mesh.per_device = @mesh} {
    %cst = arith.constant 0xFF800000 : f32 loc(#loc1)
    %c3 = arith.constant 3 : index loc(#loc1)
    %cst_0 = arith.constant 0.000000e+00 : f32 loc(#loc1)
    %true = arith.constant true loc(#loc1)
    %c6_i32 = arith.constant 6 : i32 loc(#loc1)
    %c7_i32 = arith.constant 7 : i32 loc(#loc1)
    %c0_i32 = arith.constant 0 : i32 loc(#loc1)
    %0 = mesh.all_gather %arg1 on @mesh mesh_axes = [0] gather_axis = 0 {mesh.reason = "operand 0 is [x], needed [-]"} : tensor<3xi32> -> tensor<6xi32> loc(#loc2)
    %extracted_slice = tensor.extract_slice %0[0] [5] [1] : tensor<6xi32> to tensor<5xi32> loc(#loc2)
    %1 = tensor.empty() : tensor<5xi1> loc(#loc2)
    %2 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%extracted_slice : tensor<5xi32>) outs(%1 : tensor<5xi1>) {
    ^bb0(%in: i32 loc("released_programs.py":45:0), %out: i1 loc("released_programs.py":45:0)):
      %20 = arith.cmpi slt, %in, %c0_i32 : i32 loc(#loc2)
      linalg.yield %20 : i1 loc(#loc2)
    } -> tensor<5xi1> loc(#loc2)
    %3 = tensor.empty() : tensor<5xi32> loc(#loc2)
    %4 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%extracted_slice : tensor<5xi32>) outs(%3 : tensor<5xi32>) {
    ^bb0(%in: i32 loc("released_programs.py":45:0), %out: i32 loc("released_programs.py":45:0)):
      %20 = arith.addi %in, %c7_i32 : i32 loc(#loc2)
      linalg.yield %20 : i32 loc(#loc2)
    } -> tensor<5xi32> loc(#loc2)
    %5 = linalg.generic {indexing_maps = [#map, #map, #map, #map], iterator_types = ["parallel"]} ins(%2, %extracted_slice, %4 : tensor<5xi1>, tensor<5xi32>, tensor<5xi32>) outs(%3 : tensor<5xi32>) {
    ^bb0(%in: i1 loc("released_programs.py":45:0), %in_3: i32 loc("released_programs.py":45:0), %in_4: i32 loc("released_programs.py":45:0), %out: i32 loc("released_programs.py":45:0)):
      %20 = arith.select %in, %in_4, %in_3 : i32 loc(#loc2)
      linalg.yield %20 : i32 loc(#loc2)
    } -> tensor<5xi32> loc(#loc2)
    %6 = tensor.empty() : tensor<5x1xi32> loc(#loc2)
    %7 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel"]} ins(%5 : tensor<5xi32>) outs(%6 : tensor<5x1xi32>) {
    ^bb0(%in: i32 loc("released_programs.py":45:0), %out: i32 loc("released_programs.py":45:0)):
      linalg.yield %in : i32 loc(#loc2)
    } -> tensor<5x1xi32> loc(#loc2)
    %collapsed = tensor.collapse_shape %7 [[0, 1]] : tensor<5x1xi32> into tensor<5xi32> loc(#loc2)
    %8 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%collapsed : tensor<5xi32>) outs(%3 : tensor<5xi32>) {
    ^bb0(%in: i32 loc("released_programs.py":45:0), %out: i32 loc("released_programs.py":45:0)):
      %20 = arith.maxsi %in, %c0_i32 : i32 loc(#loc2)
      %21 = arith.minsi %20, %c6_i32 : i32 loc(#loc2)
      linalg.yield %21 : i32 loc(#loc2)
    } -> tensor<5xi32> loc(#loc2)
    %9 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel"]} ins(%8, %collapsed : tensor<5xi32>, tensor<5xi32>) outs(%1 : tensor<5xi1>) {
    ^bb0(%in: i32 loc("released_programs.py":45:0), %in_3: i32 loc("released_programs.py":45:0), %out: i1 loc("released_programs.py":45:0)):
      %20 = arith.cmpi eq, %in, %in_3 : i32 loc(#loc2)
      linalg.yield %20 : i1 loc(#loc2)
    } -> tensor<5xi1> loc(#loc2)
    %10 = linalg.fill ins(%true : i1) outs(%1 : tensor<5xi1>) -> tensor<5xi1> loc(#loc2)
    %11 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel"]} ins(%10, %9 : tensor<5xi1>, tensor<5xi1>) outs(%1 : tensor<5xi1>) {
    ^bb0(%in: i1 loc("released_programs.py":45:0), %in_3: i1 loc("released_programs.py":45:0), %out: i1 loc("released_programs.py":45:0)):
      %20 = arith.andi %in, %in_3 : i1 loc(#loc2)
      linalg.yield %20 : i1 loc(#loc2)
    } -> tensor<5xi1> loc(#loc2)
    %12 = tensor.empty() : tensor<3x4xf32> loc(#loc2)
    %13 = linalg.fill ins(%cst_0 : f32) outs(%12 : tensor<3x4xf32>) -> tensor<3x4xf32> loc(#loc2)
    %inserted_slice = tensor.insert_slice %arg2 into %13[0, 0] [3, 3] [1, 1] : tensor<3x3xf32> into tensor<3x4xf32> loc(#loc2)
    %14 = mesh.all_to_all %inserted_slice on @mesh mesh_axes = [0] split_axis = 1 concat_axis = 0 {mesh.reason = "operand 0 is [x, -], needed [-, x]"} : tensor<3x4xf32> -> tensor<6x2xf32> loc(#loc2)
    %extracted_slice_1 = tensor.extract_slice %14[0, 0] [5, 2] [1, 1] : tensor<6x2xf32> to tensor<5x2xf32> loc(#loc2)
    %inserted_slice_2 = tensor.insert_slice %arg0 into %13[0, 0] [3, 3] [1, 1] : tensor<3x3xf32> into tensor<3x4xf32> loc(#loc2)
    %15 = mesh.all_slice %inserted_slice_2 on @mesh mesh_axes = [0] slice_axis = 1 : tensor<3x4xf32> -> tensor<3x2xf32> loc(#loc2)
    %16 = mesh.process_multi_index on @mesh axes = [1] : index loc(#loc2)
    %17 = arith.muli %16, %c3 : index loc(#loc2)
    %18 = linalg.generic {indexing_maps = [#map3, #map4, #map4, #map5], iterator_types = ["parallel", "parallel", "reduction"]} ins(%extracted_slice_1, %11, %8 : tensor<5x2xf32>, tensor<5xi1>, tensor<5xi32>) outs(%15 : tensor<3x2xf32>) {
    ^bb0(%in: f32 loc("released_programs.py":45:0), %in_3: i1 loc("released_programs.py":45:0), %in_4: i32 loc("released_programs.py":45:0), %out: f32 loc("released_programs.py":45:0)):
      %20 = arith.extsi %in_4 : i32 to i64 loc(#loc2)
      %21 = linalg.index 0 : index loc(#loc2)
      %22 = arith.addi %21, %17 : index loc(#loc2)
      %23 = arith.index_cast %22 : index to i64 loc(#loc2)
      %24 = arith.cmpi eq, %23, %20 : i64 loc(#loc2)
      %25 = arith.andi %in_3, %24 : i1 loc(#loc2)
      %26 = arith.select %25, %in, %cst_0 : f32 loc(#loc2)
      %27 = arith.addf %out, %26 : f32 loc(#loc2)
      linalg.yield %27 : f32 loc(#loc2)
    } -> tensor<3x2xf32> loc(#loc2)
    %19 = linalg.generic {indexing_maps = [#map3, #map4, #map4, #map5], iterator_types = ["parallel", "parallel", "reduction"]} ins(%extracted_slice_1, %11, %8 : tensor<5x2xf32>, tensor<5xi1>, tensor<5xi32>) outs(%15 : tensor<3x2xf32>) {
    ^bb0(%in: f32 loc("released_programs.py":45:0), %in_3: i1 loc("released_programs.py":45:0), %in_4: i32 loc("released_programs.py":45:0), %out: f32 loc("released_programs.py":45:0)):
      %20 = arith.extsi %in_4 : i32 to i64 loc(#loc2)
      %21 = linalg.index 0 : index loc(#loc2)
      %22 = arith.addi %21, %17 : index loc(#loc2)
      %23 = arith.index_cast %22 : index to i64 loc(#loc2)
      %24 = arith.cmpi eq, %23, %20 : i64 loc(#loc2)
      %25 = arith.andi %in_3, %24 : i1 loc(#loc2)
      %26 = arith.select %25, %in, %cst : f32 loc(#loc2)
      %27 = arith.maximumf %out, %26 : f32 loc(#loc2)
      linalg.yield %27 : f32 loc(#loc2)
    } -> tensor<3x2xf32> loc(#loc2)
    return %18, %19 : tensor<3x2xf32>, tensor<3x2xf32> loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc1 = loc(unknown)
