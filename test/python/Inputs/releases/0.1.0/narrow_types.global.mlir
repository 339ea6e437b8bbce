#loc = loc("released_programs.py":176:0)
#loc1 = loc("released_programs.py":88:0)
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0) -> (d0)>
module {
  mesh.cluster @mesh(shape = 2x3, names = ["x", "y"]) loc(#loc)
  func.func @narrow_types(%arg0: tensor<7x3xi8> {mesh.sharding = #mesh.shard<@mesh, [[1]]>, mesh.unsigned} loc("released_programs.py":176:0), %arg1: tensor<5x2xf16> {mesh.sharding = #mesh.shard<@mesh, [[0]]>} loc("released_programs.py":176:0)) -> (tensor<3xi8> {mesh.unsigned}, tensor<7x3xi8> {mesh.unsigned}, tensor<2xf16>, tensor<5x2xi1>) {
    %c0_i8 = arith.constant 0 : i8 loc(#loc1)
    %0 = tensor.empty() : tensor<3xi8> loc(#loc1)
    %1 = linalg.fill ins(%c0_i8 : i8) outs(%0 : tensor<3xi8>) -> tensor<3xi8> loc(#loc1)
    %reduced = linalg.reduce ins(%arg0 : tensor<7x3xi8>) outs(%1 : tensor<3xi8>) dimensions = [0] 
      (%in: i8 loc("released_programs.py":88:0), %init: i8 loc("released_programs.py":88:0)) {
        %12 = arith.maxui %in, %init : i8 loc(#loc1)
        linalg.yield %12 : i8 loc(#loc1)
      } loc(#loc1)
    %2 = tensor.empty() : tensor<7x3xi8> loc(#loc1)
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<7x3xi8>) outs(%2 : tensor<7x3xi8>) {
    ^bb0(%in: i8 loc("released_programs.py":88:0), %out: i8 loc("released_programs.py":88:0)):
      %c3_i8 = arith.constant 3 : i8 loc(#loc1)
      %c0_i8_1 = arith.constant 0 : i8 loc(#loc1)
      %12 = arith.cmpi eq, %c3_i8, %c0_i8_1 : i8 loc(#loc1)
      %c1_i8 = arith.constant 1 : i8 loc(#loc1)
      %13 = arith.select %12, %c1_i8, %c3_i8 : i8 loc(#loc1)
      %14 = arith.divui %in, %13 : i8 loc(#loc1)
      %c0_i8_2 = arith.constant 0 : i8 loc(#loc1)
      %15 = arith.cmpi eq, %c3_i8, %c0_i8_2 : i8 loc(#loc1)
      %c0_i8_3 = arith.constant 0 : i8 loc(#loc1)
      %16 = arith.select %15, %c0_i8_3, %14 : i8 loc(#loc1)
      linalg.yield %16 : i8 loc(#loc1)
    } -> tensor<7x3xi8> loc(#loc1)
    %4 = tensor.empty() : tensor<5x2xf32> loc(#loc1)
    %5 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<5x2xf16>) outs(%4 : tensor<5x2xf32>) {
    ^bb0(%in: f16 loc("released_programs.py":88:0), %out: f32 loc("released_programs.py":88:0)):
      %12 = arith.extf %in : f16 to f32 loc(#loc1)
      linalg.yield %12 : f32 loc(#loc1)
    } -> tensor<5x2xf32> loc(#loc1)
    %cst = arith.constant 0.000000e+00 : f32 loc(#loc1)
    %6 = tensor.empty() : tensor<2xf32> loc(#loc1)
    %7 = linalg.fill ins(%cst : f32) outs(%6 : tensor<2xf32>) -> tensor<2xf32> loc(#loc1)
    %reduced_0 = linalg.reduce ins(%5 : tensor<5x2xf32>) outs(%7 : tensor<2xf32>) dimensions = [0] 
      (%in: f32 loc("released_programs.py":88:0), %init: f32 loc("released_programs.py":88:0)) {
        %12 = arith.addf %in, %init : f32 loc(#loc1)
        linalg.yield %12 : f32 loc(#loc1)
      } loc(#loc1)
    %8 = tensor.empty() : tensor<2xf16> loc(#loc1)
    %9 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel"]} ins(%reduced_0 : tensor<2xf32>) outs(%8 : tensor<2xf16>) {
    ^bb0(%in: f32 loc("released_programs.py":88:0), %out: f16 loc("released_programs.py":88:0)):
      %12 = arith.truncf %in : f32 to f16 loc(#loc1)
      linalg.yield %12 : f16 loc(#loc1)
    } -> tensor<2xf16> loc(#loc1)
    %10 = tensor.empty() : tensor<5x2xi1> loc(#loc1)
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<5x2xf16>) outs(%10 : tensor<5x2xi1>) {
    ^bb0(%in: f16 loc("released_programs.py":88:0), %out: i1 loc("released_programs.py":88:0)):
      %cst_1 = arith.constant 0.000000e+00 : f16 loc(#loc1)
      %12 = arith.extf %in : f16 to f32 loc(#loc1)
      %13 = arith.extf %cst_1 : f16 to f32 loc(#loc1)
      %14 = arith.cmpf ogt, %12, %13 : f32 loc(#loc1)
      linalg.yield %14 : i1 loc(#loc1)
    } -> tensor<5x2xi1> loc(#loc1)
    return %reduced, %3, %9, %11 : tensor<3xi8>, tensor<7x3xi8>, tensor<2xf16>, tensor<5x2xi1> loc(#loc)
  } loc(#loc)
} loc(#loc)
