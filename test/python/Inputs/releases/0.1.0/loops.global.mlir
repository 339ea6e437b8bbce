#loc = loc("released_programs.py":176:0)
#loc1 = loc("released_programs.py":63:0)
#loc2 = loc("released_programs.py":64:0)
#loc3 = loc("released_programs.py":65:0)
#loc4 = loc("released_programs.py":66:0)
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<() -> ()>
module {
  mesh.cluster @mesh(shape = 2x3, names = ["x", "y"]) loc(#loc)
  func.func @loops(%arg0: tensor<5x4xf32> {mesh.sharding = #mesh.shard<@mesh, [[0]]>} loc("released_programs.py":176:0), %arg1: tensor<3x4x4xf32> {mesh.sharding = #mesh.shard<@mesh, [[], [1]]>} loc("released_programs.py":176:0)) -> (tensor<5x4xf32>, tensor<3x4xf32>) {
    %cst = arith.constant 0.000000e+00 : f32 loc(#loc1)
    %0 = tensor.empty() : tensor<3x4xf32> loc(#loc1)
    %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<3x4xf32>) -> tensor<3x4xf32> loc(#loc1)
    %c0 = arith.constant 0 : index loc(#loc1)
    %c3 = arith.constant 3 : index loc(#loc1)
    %c1 = arith.constant 1 : index loc(#loc1)
    %2:2 = scf.for %arg2 = %c0 to %c3 step %c1 iter_args(%arg3 = %arg0, %arg4 = %1) -> (tensor<5x4xf32>, tensor<3x4xf32>) {
      %extracted_slice_3 = tensor.extract_slice %arg1[%arg2, 0, 0] [1, 4, 4] [1, 1, 1] : tensor<3x4x4xf32> to tensor<1x4x4xf32> loc(#loc1)
      %collapsed_4 = tensor.collapse_shape %extracted_slice_3 [[0, 1], [2]] : tensor<1x4x4xf32> into tensor<4x4xf32> loc(#loc1)
      %cst_5 = arith.constant 0.000000e+00 : f32 loc(#loc1)
      %8 = tensor.empty() : tensor<5x4xf32> loc(#loc1)
      %9 = linalg.fill ins(%cst_5 : f32) outs(%8 : tensor<5x4xf32>) -> tensor<5x4xf32> loc(#loc1)
      %10 = mesh.matmul %arg3, %collapsed_4, %9 contracting = [1] x [0] : (tensor<5x4xf32>, tensor<4x4xf32>, tensor<5x4xf32>) -> tensor<5x4xf32> loc(#loc1)
      %11 = tensor.empty() : tensor<5x4xf32> loc(#loc1)
      %12 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%10 : tensor<5x4xf32>) outs(%11 : tensor<5x4xf32>) {
      ^bb0(%in: f32 loc("released_programs.py":63:0), %out: f32 loc("released_programs.py":63:0)):
        %cst_7 = arith.constant 5.000000e+00 : f32 loc(#loc1)
        %15 = arith.remf %in, %cst_7 : f32 loc(#loc1)
        %cst_8 = arith.constant 0.000000e+00 : f32 loc(#loc1)
        %16 = arith.cmpf une, %15, %cst_8 : f32 loc(#loc1)
        %cst_9 = arith.constant 0.000000e+00 : f32 loc(#loc1)
        %17 = arith.cmpf olt, %15, %cst_9 : f32 loc(#loc1)
        %cst_10 = arith.constant 0.000000e+00 : f32 loc(#loc1)
        %18 = arith.cmpf olt, %cst_7, %cst_10 : f32 loc(#loc1)
        %19 = arith.xori %17, %18 : i1 loc(#loc1)
        %20 = arith.andi %16, %19 : i1 loc(#loc1)
        %21 = arith.addf %15, %cst_7 : f32 loc(#loc1)
        %22 = arith.select %20, %21, %15 : f32 loc(#loc1)
        %23 = math.copysign %22, %cst_7 : f32 loc(#loc1)
        linalg.yield %23 : f32 loc(#loc1)
      } -> tensor<5x4xf32> loc(#loc1)
      %cst_6 = arith.constant 0.000000e+00 : f32 loc(#loc1)
      %13 = tensor.empty() : tensor<4xf32> loc(#loc1)
      %14 = linalg.fill ins(%cst_6 : f32) outs(%13 : tensor<4xf32>) -> tensor<4xf32> loc(#loc1)
      %reduced = linalg.reduce ins(%arg3 : tensor<5x4xf32>) outs(%14 : tensor<4xf32>) dimensions = [0] 
        (%in: f32 loc("released_programs.py":63:0), %init: f32 loc("released_programs.py":63:0)) {
          %15 = arith.addf %in, %init : f32 loc(#loc1)
          linalg.yield %15 : f32 loc(#loc1)
        } loc(#loc1)
      %expanded = tensor.expand_shape %reduced [[0, 1]] output_shape [1, 4] : tensor<4xf32> into tensor<1x4xf32> loc(#loc1)
      %inserted_slice = tensor.insert_slice %expanded into %arg4[%arg2, 0] [1, 4] [1, 1] : tensor<1x4xf32> into tensor<3x4xf32> loc(#loc1)
      scf.yield %12, %inserted_slice : tensor<5x4xf32>, tensor<3x4xf32> loc(#loc1)
    } loc(#loc1)
    %c0_0 = arith.constant 0 : index loc(#loc2)
    %c3_1 = arith.constant 3 : index loc(#loc2)
    %c1_2 = arith.constant 1 : index loc(#loc2)
    %3 = scf.for %arg2 = %c0_0 to %c3_1 step %c1_2 iter_args(%arg3 = %2#0) -> (tensor<5x4xf32>) {
      %8 = arith.index_cast %arg2 : index to i64 loc(#loc2)
      %9 = tensor.empty() : tensor<i64> loc(#loc2)
      %10 = linalg.fill ins(%8 : i64) outs(%9 : tensor<i64>) -> tensor<i64> loc(#loc2)
      %extracted_slice_3 = tensor.extract_slice %arg3[0, 0] [1, 4] [1, 1] : tensor<5x4xf32> to tensor<1x4xf32> loc(#loc2)
      %11 = tensor.empty() : tensor<1x4xf32> loc(#loc2)
      %12 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%extracted_slice_3 : tensor<1x4xf32>) outs(%11 : tensor<1x4xf32>) {
      ^bb0(%in: f32 loc("released_programs.py":64:0), %out: f32 loc("released_programs.py":64:0)):
        %cst_6 = arith.constant 1.000000e+00 : f32 loc(#loc2)
        %19 = arith.addf %in, %cst_6 : f32 loc(#loc2)
        linalg.yield %19 : f32 loc(#loc2)
      } -> tensor<1x4xf32> loc(#loc2)
      %extracted_4 = tensor.extract %10[] : tensor<i64> loc(#loc2)
      %c0_i64 = arith.constant 0 : i64 loc(#loc2)
      %13 = arith.cmpi slt, %extracted_4, %c0_i64 : i64 loc(#loc2)
      %c5_i64 = arith.constant 5 : i64 loc(#loc2)
      %14 = arith.addi %extracted_4, %c5_i64 : i64 loc(#loc2)
      %15 = arith.select %13, %14, %extracted_4 : i64 loc(#loc2)
      %c0_i64_5 = arith.constant 0 : i64 loc(#loc2)
      %16 = arith.maxsi %15, %c0_i64_5 : i64 loc(#loc2)
      %c4_i64 = arith.constant 4 : i64 loc(#loc2)
      %17 = arith.minsi %16, %c4_i64 : i64 loc(#loc2)
      %18 = arith.index_cast %17 : i64 to index loc(#loc2)
      %inserted_slice = tensor.insert_slice %12 into %arg3[%18, 0] [1, 4] [1, 1] : tensor<1x4xf32> into tensor<5x4xf32> loc(#loc2)
      scf.yield %inserted_slice : tensor<5x4xf32> loc(#loc2)
    } loc(#loc2)
    %4 = scf.while (%arg2 = %3) : (tensor<5x4xf32>) -> tensor<5x4xf32> {
      %cst_3 = arith.constant 0.000000e+00 : f32 loc(#loc3)
      %8 = tensor.empty() : tensor<f32> loc(#loc3)
      %9 = linalg.fill ins(%cst_3 : f32) outs(%8 : tensor<f32>) -> tensor<f32> loc(#loc3)
      %reduced = linalg.reduce ins(%arg2 : tensor<5x4xf32>) outs(%9 : tensor<f32>) dimensions = [0, 1] 
        (%in: f32 loc("released_programs.py":65:0), %init: f32 loc("released_programs.py":65:0)) {
          %12 = arith.addf %in, %init : f32 loc(#loc3)
          linalg.yield %12 : f32 loc(#loc3)
        } loc(#loc3)
      %10 = tensor.empty() : tensor<i1> loc(#loc3)
      %11 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = []} ins(%reduced : tensor<f32>) outs(%10 : tensor<i1>) {
      ^bb0(%in: f32 loc("released_programs.py":65:0), %out: i1 loc("released_programs.py":65:0)):
        %cst_5 = arith.constant 5.000000e+02 : f32 loc(#loc3)
        %12 = arith.cmpf olt, %in, %cst_5 : f32 loc(#loc3)
        linalg.yield %12 : i1 loc(#loc3)
      } -> tensor<i1> loc(#loc3)
      %extracted_4 = tensor.extract %11[] : tensor<i1> loc(#loc3)
      scf.condition(%extracted_4) %arg2 : tensor<5x4xf32> loc(#loc3)
    } do {
    ^bb0(%arg2: tensor<5x4xf32> loc("released_programs.py":65:0)):
      %8 = tensor.empty() : tensor<5x4xf32> loc(#loc3)
      %9 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg2 : tensor<5x4xf32>) outs(%8 : tensor<5x4xf32>) {
      ^bb0(%in: f32 loc("released_programs.py":65:0), %out: f32 loc("released_programs.py":65:0)):
        %cst_3 = arith.constant 2.000000e+00 : f32 loc(#loc3)
        %12 = arith.mulf %cst_3, %in : f32 loc(#loc3)
        linalg.yield %12 : f32 loc(#loc3)
      } -> tensor<5x4xf32> loc(#loc3)
      %10 = tensor.empty() : tensor<5x4xf32> loc(#loc3)
      %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%9 : tensor<5x4xf32>) outs(%10 : tensor<5x4xf32>) {
      ^bb0(%in: f32 loc("released_programs.py":65:0), %out: f32 loc("released_programs.py":65:0)):
        %cst_3 = arith.constant 1.000000e+00 : f32 loc(#loc3)
        %12 = arith.addf %in, %cst_3 : f32 loc(#loc3)
        linalg.yield %12 : f32 loc(#loc3)
      } -> tensor<5x4xf32> loc(#loc3)
      scf.yield %11 : tensor<5x4xf32> loc(#loc3)
    } loc(#loc3)
    %extracted_slice = tensor.extract_slice %4[0, 0] [1, 1] [1, 1] : tensor<5x4xf32> to tensor<1x1xf32> loc(#loc4)
    %collapsed = tensor.collapse_shape %extracted_slice [] : tensor<1x1xf32> into tensor<f32> loc(#loc4)
    %5 = tensor.empty() : tensor<i1> loc(#loc4)
    %6 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = []} ins(%collapsed : tensor<f32>) outs(%5 : tensor<i1>) {
    ^bb0(%in: f32 loc("released_programs.py":66:0), %out: i1 loc("released_programs.py":66:0)):
      %cst_3 = arith.constant 0.000000e+00 : f32 loc(#loc4)
      %8 = arith.cmpf ogt, %in, %cst_3 : f32 loc(#loc4)
      linalg.yield %8 : i1 loc(#loc4)
    } -> tensor<i1> loc(#loc4)
    %extracted = tensor.extract %6[] : tensor<i1> loc(#loc4)
    %7 = scf.if %extracted -> (tensor<5x4xf32>) {
      %8 = tensor.empty() : tensor<5x4xf32> loc(#loc4)
      %9 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%4 : tensor<5x4xf32>) outs(%8 : tensor<5x4xf32>) {
      ^bb0(%in: f32 loc("released_programs.py":66:0), %out: f32 loc("released_programs.py":66:0)):
        %10 = arith.negf %in : f32 loc(#loc4)
        linalg.yield %10 : f32 loc(#loc4)
      } -> tensor<5x4xf32> loc(#loc4)
      scf.yield %9 : tensor<5x4xf32> loc(#loc4)
    } else {
      scf.yield %4 : tensor<5x4xf32> loc(#loc4)
    } loc(#loc4)
    return %7, %2#1 : tensor<5x4xf32>, tensor<3x4xf32> loc(#loc)
  } loc(#loc)
} loc(#loc)
