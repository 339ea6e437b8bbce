#loc = loc("released_programs.py":176:0)
#loc1 = loc("released_programs.py":88:0)
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d1)>
#map2 = affine_map<(d0) -> (d0)>
module {
  mesh.cluster @mesh(shape = 2x3, names = ["x", "y"]) loc(#loc)
  func.func @narrow_types(%arg0: tensor<3x3xi8> {mesh.global_type = tensor<7x3xi8>, mesh.sharding = #mesh.shard<@mesh, [[1]]>, mesh.unsigned} loc("released_programs.py":176:0), %arg1: tensor<3x2xf16> {mesh.global_type = tensor<5x2xf16>, mesh.sharding = #mesh.shard<@mesh, [[0]]>} loc("released_programs.py":176:0)) -> (tensor<1xi8> {mesh.global_type = tensor<3xi8>, mesh.sharding = #mesh.shard<@mesh, [[1]]>, mesh.unsigned}, tensor<3x3xi8> {mesh.global_type = tensor<7x3xi8>, mesh.sharding = #mesh.shard<@mesh, [[1]]>, mesh.unsigned}, tensor<1xf16> {mesh.global_type = tensor<2xf16>, mesh.sharding = #mesh.shard<@mesh, [[0]]>}, tensor<3x2xi1> {mesh.global_type = tensor<5x2xi1>, mesh.sharding = #mesh.shard<@mesh, [[0]]>}) attributes {mesh.per_device = @mesh} {
    %c5 = arith.constant 5 : index loc(#loc1)
    %cst = arith.constant 0.000000e+00 : f32 loc(#loc2)
    %c3_i8 = arith.constant 3 : i8 loc(#loc2)
    %c7 = arith.constant 7 : index loc(#loc2)
    %c3 = arith.constant 3 : index loc(#loc2)
    %c0_i8 = arith.constant 0 : i8 loc(#loc2)
    %0 = tensor.empty() : tensor<3xi8> loc(#loc1)
    %1 = linalg.fill ins(%c0_i8 : i8) outs(%0 : tensor<3xi8>) -> tensor<3xi8> loc(#loc1)
    %2 = mesh.process_multi_index on @mesh axes = [1] : index loc(#loc1)
    %3 = arith.muli %2, %c3 : index loc(#loc1)
    %4 = arith.subi %c7, %3 : index loc(#loc1)
    %5 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["reduction", "parallel"]} ins(%arg0 : tensor<3x3xi8>) outs(%1 : tensor<3xi8>) {
    ^bb0(%in: i8 loc("released_programs.py":88:0), %out: i8 loc("released_programs.py":88:0)):
      %22 = linalg.index 0 : index loc(#loc1)
      %23 = arith.cmpi slt, %22, %4 : index loc(#loc1)
      %24 = arith.select %23, %in, %c0_i8 : i8 loc(#loc1)
      %25 = arith.maxui %24, %out : i8 loc(#loc1)
      linalg.yield %25 : i8 loc(#loc1)
    } -> tensor<3xi8> loc(#loc1)
    %6 = tensor.empty() : tensor<3x3xi8> loc(#loc1)
    %7 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<3x3xi8>) outs(%6 : tensor<3x3xi8>) {
    ^bb0(%in: i8 loc("released_programs.py":88:0), %out: i8 loc("released_programs.py":88:0)):
      %22 = linalg.index 0 : index loc(#loc1)
      %23 = arith.cmpi slt, %22, %4 : index loc(#loc1)
      %24 = scf.if %23 -> (i8) {
        %25 = arith.divui %in, %c3_i8 : i8 loc(#loc1)
        scf.yield %25 : i8 loc(#loc1)
      } else {
        scf.yield %out : i8 loc(#loc1)
      } loc(#loc1)
      linalg.yield %24 : i8 loc(#loc1)
    } -> tensor<3x3xi8> loc(#loc1)
    %8 = tensor.empty() : tensor<3x2xf32> loc(#loc1)
    %9 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<3x2xf16>) outs(%8 : tensor<3x2xf32>) {
    ^bb0(%in: f16 loc("released_programs.py":88:0), %out: f32 loc("released_programs.py":88:0)):
      %22 = arith.extf %in : f16 to f32 loc(#loc1)
      linalg.yield %22 : f32 loc(#loc1)
    } -> tensor<3x2xf32> loc(#loc1)
    %10 = tensor.empty() : tensor<2xf32> loc(#loc1)
    %11 = linalg.fill ins(%cst : f32) outs(%10 : tensor<2xf32>) -> tensor<2xf32> loc(#loc1)
    %12 = mesh.process_multi_index on @mesh axes = [0] : index loc(#loc1)
    %13 = arith.muli %12, %c3 : index loc(#loc1)
    %14 = arith.subi %c5, %13 : index loc(#loc1)
    %15 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["reduction", "parallel"]} ins(%9 : tensor<3x2xf32>) outs(%11 : tensor<2xf32>) {
    ^bb0(%in: f32 loc("released_programs.py":88:0), %out: f32 loc("released_programs.py":88:0)):
      %22 = linalg.index 0 : index loc(#loc1)
      %23 = arith.cmpi slt, %22, %14 : index loc(#loc1)
      %24 = arith.select %23, %in, %cst : f32 loc(#loc1)
      %25 = arith.addf %24, %out : f32 loc(#loc1)
      linalg.yield %25 : f32 loc(#loc1)
    } -> tensor<2xf32> loc(#loc1)
    %16 = mesh.reduce_scatter %15 on @mesh mesh_axes = [0] scatter_axis = 0 {mesh.reason = "reduction over `x`"} : tensor<2xf32> -> tensor<1xf32> loc(#loc1)
    %17 = tensor.empty() : tensor<1xf16> loc(#loc1)
    %18 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel"]} ins(%16 : tensor<1xf32>) outs(%17 : tensor<1xf16>) {
    ^bb0(%in: f32 loc("released_programs.py":88:0), %out: f16 loc("released_programs.py":88:0)):
      %22 = arith.truncf %in : f32 to f16 loc(#loc1)
      linalg.yield %22 : f16 loc(#loc1)
    } -> tensor<1xf16> loc(#loc1)
    %19 = tensor.empty() : tensor<3x2xi1> loc(#loc1)
    %20 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<3x2xf16>) outs(%19 : tensor<3x2xi1>) {
    ^bb0(%in: f16 loc("released_programs.py":88:0), %out: i1 loc("released_programs.py":88:0)):
      %22 = arith.extf %in : f16 to f32 loc(#loc1)
      %23 = arith.cmpf ogt, %22, %cst : f32 loc(#loc1)
      linalg.yield %23 : i1 loc(#loc1)
    } -> tensor<3x2xi1> loc(#loc1)
    %21 = mesh.reduce_scatter %5 on @mesh mesh_axes = [1] reduction = <umax> scatter_axis = 0 {mesh.reason = "reduction over `y`"} : tensor<3xi8> -> tensor<1xi8> loc(#loc1)
    return %21, %7, %18, %20 : tensor<1xi8>, tensor<3x3xi8>, tensor<1xf16>, tensor<3x2xi1> loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc2 = loc(unknown)
