// Hand-written functions for test_pjrt.py, beside those of partition_ops.mlir. Arguments hold 1 to 3.

func.func @branches_between_blocks(%x: tensor<5xf32>, %n: index) -> tensor<5xf32> {
  %zero = arith.constant 0 : index
  cf.br ^test(%zero, %x : index, tensor<5xf32>)
^test(%i: index, %now: tensor<5xf32>):
  %more = arith.cmpi slt, %i, %n : index
  cf.cond_br %more, ^step, ^end
^step:
  %next = affine.apply affine_map<(i) -> (i + 1)>(%i)
  %twice = arith.addf %now, %now : tensor<5xf32>
  cf.br ^test(%next, %twice : index, tensor<5xf32>)
^end:
  return %now : tensor<5xf32>
}

// -----

func.func @a_counter_that_would_overflow(%step: i8) -> (i8, i8) {
  %low = arith.constant 100 : i8
  %high = arith.constant 127 : i8
  %past = arith.constant -3 : i8
  %a = scf.for %i = %low to %high step %step iter_args(%last = %low) -> i8 : i8 {
    scf.yield %i : i8
  }
  %b = scf.for unsigned %i = %low to %past step %step iter_args(%last = %low) -> i8 : i8 {
    scf.yield %i : i8
  }
  return %a, %b : i8, i8
}

// -----

func.func @maps_that_are_not_linear(%x: tensor<3x4xf32>, %init: tensor<6xf32>) -> tensor<6xf32> {
  %r = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i floordiv 2, (5 - i) mod 4)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%x : tensor<3x4xf32>) outs(%init : tensor<6xf32>) {
  ^bb0(%in: f32, %out: f32):
    %0 = arith.subf %in, %out : f32
    linalg.yield %0 : f32
  } -> tensor<6xf32>
  return %r : tensor<6xf32>
}

// -----

#both = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i + j)>]
func.func @outputs_that_overlap(%x: tensor<3x4xf32>, %init: tensor<6xf32>) -> (tensor<6xf32>, tensor<6xf32>) {
  %sums = linalg.generic {indexing_maps = #both, iterator_types = ["reduction", "reduction"]}
      ins(%x : tensor<3x4xf32>) outs(%init : tensor<6xf32>) {
  ^bb0(%in: f32, %out: f32):
    %0 = arith.addf %in, %out : f32
    linalg.yield %0 : f32
  } -> tensor<6xf32>
  %in_order = linalg.generic {indexing_maps = #both, iterator_types = ["reduction", "reduction"]}
      ins(%x : tensor<3x4xf32>) outs(%init : tensor<6xf32>) {
  ^bb0(%in: f32, %out: f32):
    %0 = arith.subf %in, %out : f32
    linalg.yield %0 : f32
  } -> tensor<6xf32>
  return %sums, %in_order : tensor<6xf32>, tensor<6xf32>
}

// -----

func.func @a_body_with_a_loop_and_a_call(%x: tensor<2x3xi32>) -> tensor<2x3xi32> {
  %r = linalg.map ins(%x : tensor<2x3xi32>) outs(%x : tensor<2x3xi32>) (%n: i32, %unused: i32) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %total = scf.for %i = %zero to %n step %one iter_args(%sum = %n) -> i32 : i32 {
      %next = func.call @square(%sum) : (i32) -> i32
      scf.yield %next : i32
    }
    linalg.yield %total : i32
  }
  return %r : tensor<2x3xi32>
}

func.func private @square(%x: i32) -> i32 {
  %r = arith.muli %x, %x : i32
  return %r : i32
}

// -----

func.func @sizes_of_the_arguments(%x: tensor<?x3xf32>, %step: index) -> (tensor<?xf32>, tensor<2xf32>) {
  %zero = arith.constant 0 : index
  %rows = tensor.dim %x, %zero : tensor<?x3xf32>
  %padded = tensor.pad %x low[%rows, 0] high[1, 0] {
  ^bb0(%i: index, %j: index):
    %difference = arith.subi %i, %j : index
    %number = arith.index_cast %difference : index to i32
    %filler = arith.sitofp %number : i32 to f32
    tensor.yield %filler : f32
  } : tensor<?x3xf32> to tensor<?x3xf32>
  %flat = tensor.collapse_shape %padded [[0, 1]] : tensor<?x3xf32> into tensor<?xf32>
  %pair = tensor.extract_slice %flat[%step] [2] [%step] : tensor<?xf32> to tensor<2xf32>
  return %flat, %pair : tensor<?xf32>, tensor<2xf32>
}

// -----

// XLA merges the two slices, and the second must not then read outside the first.
func.func @an_update_outside_a_slice(%x: tensor<9xi32>, %new: tensor<i32>, %at: index) -> tensor<3xi32> {
  %distinct = tensor.generate {
  ^bb0(%i: index):
    %number = arith.index_cast %i : index to i32
    %element = tensor.extract %x[%i] : tensor<9xi32>
    %shifted = arith.shli %element, %number : i32
    tensor.yield %shifted : i32
  } : tensor<9xi32>
  %part = tensor.extract_slice %distinct[%at] [3] [1] : tensor<9xi32> to tensor<3xi32>
  %negative = arith.constant dense<-1> : tensor<i32>
  %outside = arith.muli %new, %negative : tensor<i32>
  %r = mesh.update %part[%outside] with %new indexed_dims = [0] follows = [-1] reduction = <max>
      : (tensor<3xi32>, tensor<i32>, tensor<i32>) -> tensor<3xi32>
  return %r : tensor<3xi32>
}
