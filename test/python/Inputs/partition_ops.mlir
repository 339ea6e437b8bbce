// Unannotated functions for test_partition_ops.py, which shards each in many ways. Integer
// arguments are between 1 and 3.

func.func @matmul_with_an_init(%a: tensor<5x7xf32>, %b: tensor<7x4xf32>, %c: tensor<5x4xf32>) -> tensor<5x4xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf32>, tensor<7x4xf32>) outs(%c : tensor<5x4xf32>) -> tensor<5x4xf32>
  return %r : tensor<5x4xf32>
}

// -----

func.func @widening_batch_matmul(%a: tensor<3x2x5xi8>, %b: tensor<3x5x4xi8>) -> tensor<3x2x4xi32> {
  %init = arith.constant dense<100> : tensor<3x2x4xi32>
  %r = linalg.batch_matmul ins(%a, %b : tensor<3x2x5xi8>, tensor<3x5x4xi8>) outs(%init : tensor<3x2x4xi32>) -> tensor<3x2x4xi32>
  return %r : tensor<3x2x4xi32>
}

// -----

func.func @mesh_matmul(%a: tensor<5x2x3x4xf32>, %b: tensor<4x2x7x5xf32>, %c: tensor<7x2x3xf32>) -> tensor<7x2x3xf32> {
  %r = mesh.matmul %a, %b, %c batch = [1] x [1] contracting = [0, 3] x [3, 0] permutation = [2, 0, 1]
      : (tensor<5x2x3x4xf32>, tensor<4x2x7x5xf32>, tensor<7x2x3xf32>) -> tensor<7x2x3xf32>
  return %r : tensor<7x2x3xf32>
}

// -----

func.func @dot_and_matvec(%a: tensor<5x7xf32>, %v: tensor<7xf32>, %u: tensor<5xf32>, %s: tensor<f32>) -> tensor<f32> {
  %w = linalg.matvec ins(%a, %v : tensor<5x7xf32>, tensor<7xf32>) outs(%u : tensor<5xf32>) -> tensor<5xf32>
  %r = linalg.dot ins(%w, %u : tensor<5xf32>, tensor<5xf32>) outs(%s : tensor<f32>) -> tensor<f32>
  return %r : tensor<f32>
}

// -----

func.func @convolution(%x: tensor<3x7x5x5xf32>, %k: tensor<3x2x5x4xf32>, %init: tensor<3x3x4x4xf32>) -> tensor<3x3x4x4xf32> {
  %r = linalg.conv_2d_nhwc_hwcf {strides = dense<[2, 1]> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%x, %k : tensor<3x7x5x5xf32>, tensor<3x2x5x4xf32>) outs(%init : tensor<3x3x4x4xf32>) -> tensor<3x3x4x4xf32>
  return %r : tensor<3x3x4x4xf32>
}

// -----

func.func @pooling(%x: tensor<3x5x5x2xf32>, %init: tensor<3x4x4x2xf32>) -> tensor<3x4x4x2xf32> {
  %window = tensor.empty() : tensor<2x2xf32>
  %r = linalg.pooling_nhwc_max {strides = dense<1> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%x, %window : tensor<3x5x5x2xf32>, tensor<2x2xf32>) outs(%init : tensor<3x4x4x2xf32>) -> tensor<3x4x4x2xf32>
  return %r : tensor<3x4x4x2xf32>
}

// -----

func.func @softmax(%x: tensor<5x7x2xf32>) -> tensor<5x7x2xf32> {
  %empty = tensor.empty() : tensor<5x7x2xf32>
  %r = linalg.softmax dimension(1) ins(%x : tensor<5x7x2xf32>) outs(%empty : tensor<5x7x2xf32>) -> tensor<5x7x2xf32>
  return %r : tensor<5x7x2xf32>
}

// -----

func.func @named_elementwise(%x: tensor<5x3xi32>, %y: tensor<3xi32>) -> tensor<3x5xi32> {
  %empty = tensor.empty() : tensor<3x5xi32>
  %t = linalg.transpose ins(%x : tensor<5x3xi32>) outs(%empty : tensor<3x5xi32>) permutation = [1, 0]
  %b = linalg.broadcast ins(%y : tensor<3xi32>) outs(%empty : tensor<3x5xi32>) dimensions = [1]
  %m = linalg.map { arith.muli } ins(%t, %t : tensor<3x5xi32>, tensor<3x5xi32>) outs(%empty : tensor<3x5xi32>)
  %d = linalg.div ins(%m, %b : tensor<3x5xi32>, tensor<3x5xi32>) outs(%t : tensor<3x5xi32>) -> tensor<3x5xi32>
  %c = linalg.copy ins(%d : tensor<3x5xi32>) outs(%b : tensor<3x5xi32>) -> tensor<3x5xi32>
  return %c : tensor<3x5xi32>
}

// -----

func.func @reductions_of_each_kind(%x: tensor<5x7xi32>, %init: tensor<5xi32>)
    -> (tensor<5xi32>, tensor<5xi32>, tensor<5xi32>, tensor<5xi32>, tensor<5xi32>, tensor<5xi32>, tensor<5xi32>) {
  %two = arith.constant dense<2> : tensor<5x7xi32>
  %signed = arith.subi %x, %two : tensor<5x7xi32>
  %0 = linalg.reduce { arith.maxui } ins(%signed : tensor<5x7xi32>) outs(%init : tensor<5xi32>) dimensions = [1]
  %1 = linalg.reduce { arith.minui } ins(%signed : tensor<5x7xi32>) outs(%init : tensor<5xi32>) dimensions = [1]
  %2 = linalg.reduce { arith.minsi } ins(%signed : tensor<5x7xi32>) outs(%init : tensor<5xi32>) dimensions = [1]
  %3 = linalg.reduce { arith.andi } ins(%x : tensor<5x7xi32>) outs(%init : tensor<5xi32>) dimensions = [1]
  %4 = linalg.reduce { arith.xori } ins(%x : tensor<5x7xi32>) outs(%init : tensor<5xi32>) dimensions = [1]
  %5 = linalg.reduce { arith.muli } ins(%x : tensor<5x7xi32>) outs(%init : tensor<5xi32>) dimensions = [1]
  %6 = linalg.reduce { arith.subi } ins(%x : tensor<5x7xi32>) outs(%init : tensor<5xi32>) dimensions = [1]
  return %0, %1, %2, %3, %4, %5, %6
      : tensor<5xi32>, tensor<5xi32>, tensor<5xi32>, tensor<5xi32>, tensor<5xi32>, tensor<5xi32>, tensor<5xi32>
}

// -----

func.func @two_reductions_in_one_op(%x: tensor<5x7xf32>, %init: tensor<7xf32>) -> (tensor<7xf32>, tensor<7xf32>) {
  %sum, %max = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (j)>],
      iterator_types = ["reduction", "parallel"]}
      ins(%x : tensor<5x7xf32>) outs(%init, %init : tensor<7xf32>, tensor<7xf32>) {
  ^bb0(%element: f32, %total: f32, %largest: f32):
    %exp = math.exp %element : f32
    %0 = arith.addf %total, %exp : f32
    %1 = arith.maximumf %element, %largest : f32
    linalg.yield %0, %1 : f32, f32
  } -> (tensor<7xf32>, tensor<7xf32>)
  return %sum, %max : tensor<7xf32>, tensor<7xf32>
}

// -----

func.func @diagonal_and_indices(%x: tensor<5x5x3xi64>) -> tensor<3x5xi64> {
  %empty = tensor.empty() : tensor<3x5xi64>
  %r = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (j, j, i)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<5x5x3xi64>) outs(%empty : tensor<3x5xi64>) {
  ^bb0(%element: i64, %unused: i64):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %ij = arith.muli %i, %j : index
    %wide = arith.index_cast %ij : index to i64
    %0 = arith.addi %element, %wide : i64
    linalg.yield %0 : i64
  } -> tensor<3x5xi64>
  return %r : tensor<3x5xi64>
}

// -----

func.func @elementwise_on_tensors(%x: tensor<5x7xi32>, %y: tensor<5x7xi32>, %f: tensor<5x7xf32>) -> tensor<5x7xf32> {
  %table = arith.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0]> : tensor<5xf32>
  %column = linalg.broadcast ins(%table : tensor<5xf32>) outs(%f : tensor<5x7xf32>) dimensions = [1]
  %quotient = arith.divsi %x, %y : tensor<5x7xi32>
  %less = arith.cmpi slt, %quotient, %y : tensor<5x7xi32>
  %tanh = math.tanh %f : tensor<5x7xf32>
  %negated = arith.negf %f : tensor<5x7xf32>
  %fused = math.fma %negated, %column, %f : tensor<5x7xf32>
  %r = arith.select %less, %tanh, %fused : tensor<5x7xi1>, tensor<5x7xf32>
  return %r : tensor<5x7xf32>
}

// -----

func.func @reshapes(%x: tensor<6x1x10xf32>) -> (tensor<60xf32>, tensor<2x3x1x5x2xf32>, tensor<4x15xf32>) {
  %flat = tensor.collapse_shape %x [[0, 1, 2]] : tensor<6x1x10xf32> into tensor<60xf32>
  %deep = tensor.expand_shape %x [[0, 1], [2], [3, 4]] output_shape [2, 3, 1, 5, 2]
      : tensor<6x1x10xf32> into tensor<2x3x1x5x2xf32>
  %shape = arith.constant dense<[4, 15]> : tensor<2xindex>
  %other = tensor.reshape %x(%shape) : (tensor<6x1x10xf32>, tensor<2xindex>) -> tensor<4x15xf32>
  return %flat, %deep, %other : tensor<60xf32>, tensor<2x3x1x5x2xf32>, tensor<4x15xf32>
}

// -----

func.func @slices(%x: tensor<9x7xf32>, %patch: tensor<3xf32>, %at: tensor<i32>) -> (tensor<3x2xf32>, tensor<9x7xf32>, tensor<9x7xf32>) {
  %number = tensor.extract %at[] : tensor<i32>
  %i = arith.index_cast %number : i32 to index
  %part = tensor.extract_slice %x[1, %i] [3, 2] [3, 2] : tensor<9x7xf32> to tensor<3x2xf32>
  %row = tensor.insert_slice %patch into %x[%i, 2] [1, 3] [1, 1] : tensor<3xf32> into tensor<9x7xf32>
  %spread = tensor.insert_slice %part into %row[2, %i] [3, 2] [2, 1] : tensor<3x2xf32> into tensor<9x7xf32>
  return %part, %row, %spread : tensor<3x2xf32>, tensor<9x7xf32>, tensor<9x7xf32>
}

// -----

func.func @elements(%x: tensor<5x7xf32>, %at: tensor<2xi32>) -> (tensor<5x7xf32>, tensor<2xf32>, tensor<5xf32>) {
  %c1 = arith.constant 1 : index
  %number = tensor.extract %at[%c1] : tensor<2xi32>
  %i = arith.index_cast %number : i32 to index
  %width = tensor.dim %x, %c1 : tensor<5x7xf32>
  %last = arith.subi %width, %c1 : index
  %element = tensor.extract %x[%i, %last] : tensor<5x7xf32>
  %changed = tensor.insert %element into %x[%c1, %i] : tensor<5x7xf32>
  %pair = tensor.from_elements %element, %element : tensor<2xf32>
  %splat = tensor.splat %element : tensor<5xf32>
  return %changed, %pair, %splat : tensor<5x7xf32>, tensor<2xf32>, tensor<5xf32>
}

// -----

func.func @pad_and_concat(%x: tensor<5x3xf32>, %y: tensor<2x7xf32>) -> tensor<10x7xf32> {
  %padded = tensor.pad %x low[1, 0] high[0, 4] {
  ^bb0(%i: index, %j: index):
    %seven = arith.constant 7.0 : f32
    tensor.yield %seven : f32
  } : tensor<5x3xf32> to tensor<6x7xf32>
  %r = tensor.concat dim(0) %y, %padded, %y : (tensor<2x7xf32>, tensor<6x7xf32>, tensor<2x7xf32>) -> tensor<10x7xf32>
  return %r : tensor<10x7xf32>
}

// -----

func.func @ops_without_a_rule(%x: tensor<5x3xf32>) -> tensor<3x5xf32> {
  %r = tensor.generate {
  ^bb0(%i: index, %j: index):
    %element = tensor.extract %x[%j, %i] : tensor<5x3xf32>
    tensor.yield %element : f32
  } : tensor<3x5xf32>
  return %r : tensor<3x5xf32>
}

// -----

func.func @dynamic_sizes_inside(%x: tensor<5x7xf32>, %at: tensor<i32>, %init: tensor<5xf32>) -> tensor<5xf32> {
  %number = tensor.extract %at[] : tensor<i32>
  %n = arith.index_cast %number : i32 to index
  %part = tensor.extract_slice %x[0, 1] [5, %n] [1, 1] : tensor<5x7xf32> to tensor<5x?xf32>
  %squares = arith.mulf %part, %part : tensor<5x?xf32>
  %r = linalg.reduce { arith.addf } ins(%squares : tensor<5x?xf32>) outs(%init : tensor<5xf32>) dimensions = [1]
  return %r : tensor<5xf32>
}

// -----

func.func @loops_that_swap_their_carries(%x: tensor<5x5xf32>, %y: tensor<5x5xf32>, %at: tensor<i32>) -> (tensor<5x5xf32>, tensor<5x5xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %number = tensor.extract %at[] : tensor<i32>
  %n = arith.index_cast %number : i32 to index
  %a, %b = scf.for %i = %c0 to %n step %c1 iter_args(%p = %x, %q = %y) -> (tensor<5x5xf32>, tensor<5x5xf32>) {
    %product = linalg.matmul ins(%p, %y : tensor<5x5xf32>, tensor<5x5xf32>) outs(%q : tensor<5x5xf32>) -> tensor<5x5xf32>
    scf.yield %q, %product : tensor<5x5xf32>, tensor<5x5xf32>
  }
  %trips, %c = scf.while (%i = %c0, %p = %a) : (index, tensor<5x5xf32>) -> (index, tensor<5x5xf32>) {
    %more = arith.cmpi slt, %i, %n : index
    %t = linalg.transpose ins(%p : tensor<5x5xf32>) outs(%p : tensor<5x5xf32>) permutation = [1, 0]
    scf.condition(%more) %i, %t : index, tensor<5x5xf32>
  } do {
  ^bb0(%i: index, %p: tensor<5x5xf32>):
    %next = arith.addi %i, %c1 : index
    %sum = arith.addf %p, %b : tensor<5x5xf32>
    scf.yield %next, %sum : index, tensor<5x5xf32>
  }
  return %b, %c : tensor<5x5xf32>, tensor<5x5xf32>
}

// -----

func.func @branches(%x: tensor<5x5xf32>, %y: tensor<5x5xf32>, %at: tensor<3xi32>) -> tensor<5x5xf32> {
  %c2 = arith.constant 2 : index
  %number = tensor.extract %at[%c2] : tensor<3xi32>
  %case = arith.index_cast %number : i32 to index
  %isTwo = arith.cmpi eq, %case, %c2 : index
  %a = scf.if %isTwo -> tensor<5x5xf32> {
    scf.yield %x : tensor<5x5xf32>
  } else {
    %t = linalg.transpose ins(%y : tensor<5x5xf32>) outs(%x : tensor<5x5xf32>) permutation = [1, 0]
    scf.yield %t : tensor<5x5xf32>
  }
  %r = scf.index_switch %case -> tensor<5x5xf32>
  case 1 {
    %product = linalg.matmul ins(%a, %y : tensor<5x5xf32>, tensor<5x5xf32>) outs(%x : tensor<5x5xf32>) -> tensor<5x5xf32>
    scf.yield %product : tensor<5x5xf32>
  }
  default {
    %sum = arith.addf %a, %y : tensor<5x5xf32>
    scf.yield %sum : tensor<5x5xf32>
  }
  return %r : tensor<5x5xf32>
}

// -----

func.func @calls(%x: tensor<5x5xf32>, %y: tensor<5x5xf32>) -> tensor<5x5xf32> {
  %c2 = arith.constant 2 : index
  %a = call @multiply(%x, %y) : (tensor<5x5xf32>, tensor<5x5xf32>) -> tensor<5x5xf32>
  %b = call @multiply(%y, %a) : (tensor<5x5xf32>, tensor<5x5xf32>) -> tensor<5x5xf32>
  %r = call @power(%b, %x, %c2) : (tensor<5x5xf32>, tensor<5x5xf32>, index) -> tensor<5x5xf32>
  return %r : tensor<5x5xf32>
}

func.func private @multiply(%a: tensor<5x5xf32>, %b: tensor<5x5xf32>) -> tensor<5x5xf32> {
  %zero = arith.constant dense<0.0> : tensor<5x5xf32>
  %r = linalg.matmul ins(%a, %b : tensor<5x5xf32>, tensor<5x5xf32>) outs(%zero : tensor<5x5xf32>) -> tensor<5x5xf32>
  return %r : tensor<5x5xf32>
}

func.func private @power(%start: tensor<5x5xf32>, %base: tensor<5x5xf32>, %n: index) -> tensor<5x5xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%now = %start) -> tensor<5x5xf32> {
    %next = func.call @multiply(%now, %base) : (tensor<5x5xf32>, tensor<5x5xf32>) -> tensor<5x5xf32>
    scf.yield %next : tensor<5x5xf32>
  }
  return %r : tensor<5x5xf32>
}

// -----

func.func @pack_and_unpack(%x: tensor<5x8xf32>, %tiles: tensor<4x3x2x2xf32>) -> (tensor<4x3x2x2xf32>, tensor<5x8xf32>) {
  %seven = arith.constant 7.0 : f32
  %packed = linalg.pack %x padding_value(%seven : f32) outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [2, 2]
      into %tiles : tensor<5x8xf32> -> tensor<4x3x2x2xf32>
  %plain = linalg.unpack %tiles outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [2, 2]
      into %x : tensor<4x3x2x2xf32> -> tensor<5x8xf32>
  return %packed, %plain : tensor<4x3x2x2xf32>, tensor<5x8xf32>
}
