// RUN: mesh-opt %s --split-input-file --verify-diagnostics

mesh.cluster @m(shape = 2x3)
func.func @unknown_mesh(%x: tensor<6x4xf32>) {
  // expected-error @below {{Undefined required mesh symbol "other".}}
  %0 = mesh.all_reduce %x on @other : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @repeated_axis(%x: tensor<6x4xf32>) {
  // expected-error @below {{Mesh axes contains duplicate elements.}}
  %0 = mesh.all_reduce %x on @m mesh_axes = [0, 1, 0] : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @negative_axis(%x: tensor<6x4xf32>) {
  // expected-error @below {{0-based mesh axis index -1 is out of bounds. The referenced mesh "m" is of rank 2.}}
  %0 = mesh.all_reduce %x on @m mesh_axes = [-1] : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @all_reduce_shape(%x: tensor<6x4xf32>) {
  // expected-error @below {{'mesh.all_reduce' op requires the same shape for all operands and results}}
  %0 = mesh.all_reduce %x on @m : tensor<6x4xf32> -> tensor<6x5xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @bitwise_on_floats(%x: tensor<6x4xf32>) {
  // expected-error @below {{reduction bitwise_or needs integers, but the elements are 'f32'}}
  %0 = mesh.all_reduce %x on @m reduction = <bitwise_or> : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @unsigned_on_floats(%x: tensor<6x4xf32>) {
  // expected-error @below {{reduction umax needs integers}}
  %0 = mesh.reduce %x on @m reduction = <umax> root = [] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @unsigned_scatter_on_floats(%x: tensor<6x4xf32>) {
  // expected-error @below {{reduction umin needs integers}}
  %0 = mesh.reduce_scatter %x on @m reduction = <umin> scatter_axis = 0 : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @all_gather_elements(%x: tensor<6x4xf32>) {
  // expected-error @below {{'mesh.all_gather' op requires the same element type for all operands and results}}
  %0 = mesh.all_gather %x on @m gather_axis = 0 : tensor<6x4xf32> -> tensor<6x4xf64>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @all_gather_rank(%x: tensor<6x4xf32>) {
  // expected-error @below {{'mesh.all_gather' op result type has different rank than operands}}
  %0 = mesh.all_gather %x on @m gather_axis = 0 : tensor<6x4xf32> -> tensor<6xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @all_gather_scalar(%x: tensor<f32>) {
  // expected-error @below {{operand #0 must be non-0-ranked tensor}}
  %0 = mesh.all_gather %x on @m gather_axis = 0 : tensor<f32> -> tensor<f32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @gather_axis_past_rank(%x: tensor<6x4xf32>) {
  // expected-error @below {{Gather axis 2 is out of bounds [0, 2).}}
  %0 = mesh.all_gather %x on @m gather_axis = 2 : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @negative_gather_axis(%x: tensor<6x4xf32>) {
  // expected-error @below {{Gather axis -1 is out of bounds [0, 2).}}
  %0 = mesh.gather %x on @m gather_axis = -1 root = [] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @gathered_size(%x: tensor<6x4xf32>) {
  // expected-error @below {{Dimension size mismatch for result axis 1. Expected 12, but got 8.}}
  %0 = mesh.all_gather %x on @m mesh_axes = [1] gather_axis = 1 : tensor<6x4xf32> -> tensor<6x8xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @other_size(%x: tensor<6x4xf32>) {
  // expected-error @below {{Dimension size mismatch for result axis 0. Expected 6, but got 5.}}
  %0 = mesh.all_gather %x on @m mesh_axes = [1] gather_axis = 1 : tensor<6x4xf32> -> tensor<5x8xf32>
  return
}

// -----

mesh.cluster @m(shape = ?)
func.func @static_from_dynamic_group(%x: tensor<6x4xf32>) {
  // expected-error @below {{Dimension size mismatch for result axis 0. Expected dynamic, but got 6.}}
  %0 = mesh.all_gather %x on @m mesh_axes = [0] gather_axis = 0 : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @gathered_size_overflows(%x: tensor<4611686018427387904xi8>) {
  // expected-error @below {{overflows the limit of 64 bits}}
  %0 = mesh.all_gather %x on @m mesh_axes = [1] gather_axis = 0 : tensor<4611686018427387904xi8> -> tensor<?xi8>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @input_size_overflows(%x: tensor<4294967296x4294967296xi8>) {
  // expected-error @below {{the size of 'tensor<4294967296x4294967296xi8>' overflows the limit of 64 bits}}
  %0 = mesh.all_reduce %x on @m : tensor<4294967296x4294967296xi8> -> tensor<?x?xi8>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @scatter_axis_past_rank(%x: tensor<6x4xf32>) {
  // expected-error @below {{Scatter axis 2 is out of bounds [0, 2).}}
  %0 = mesh.scatter %x on @m scatter_axis = 2 root = [] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @reduce_scatter_axis_past_rank(%x: tensor<6x4xf32>) {
  // expected-error @below {{Scatter axis -1 is out of bounds [0, 2).}}
  %0 = mesh.reduce_scatter %x on @m scatter_axis = -1 : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @slice_axis_past_rank(%x: tensor<6x4xf32>) {
  // expected-error @below {{Slice axis 2 is out of bounds [0, 2).}}
  %0 = mesh.all_slice %x on @m slice_axis = 2 : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @split_axis_past_rank(%x: tensor<6x4xf32>) {
  // expected-error @below {{Split axis 5 is out of bounds [0, 2).}}
  %0 = mesh.all_to_all %x on @m mesh_axes = [0] split_axis = 5 concat_axis = 0 : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @concat_axis_past_rank(%x: tensor<6x4xf32>) {
  // expected-error @below {{Concat axis 2 is out of bounds [0, 2).}}
  %0 = mesh.all_to_all %x on @m mesh_axes = [0] split_axis = 0 concat_axis = 2 : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @uneven_scatter(%x: tensor<6x4xf32>) {
  // expected-error @below {{Operand dimension size 4 is not divisible by collective device group size 3 for scatter axis 1.}}
  %0 = mesh.reduce_scatter %x on @m mesh_axes = [1] scatter_axis = 1 : tensor<6x4xf32> -> tensor<6x?xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @uneven_slice(%x: tensor<6x4xf32>) {
  // expected-error @below {{Operand dimension size 4 is not divisible by collective device group size 3 for slice axis 1.}}
  %0 = mesh.all_slice %x on @m mesh_axes = [1] slice_axis = 1 : tensor<6x4xf32> -> tensor<6x2xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @scattered_size(%x: tensor<6x4xf32>) {
  // expected-error @below {{Dimension size mismatch for result axis 0. Expected 3, but got 2.}}
  %0 = mesh.scatter %x on @m mesh_axes = [0] scatter_axis = 0 root = [1] : (tensor<6x4xf32>) -> tensor<2x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @uneven_split_on_one_dimension(%x: tensor<6x4xf32>) {
  // expected-error @below {{Operand dimension size 4 is not divisible by collective device group size 3 for split axis 1.}}
  %0 = mesh.all_to_all %x on @m mesh_axes = [1] split_axis = 1 concat_axis = 1 : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @uneven_split_on_two_dimensions(%x: tensor<6x4xf32>) {
  // expected-error @below {{Operand dimension size 4 is not divisible by collective device group size 3 for split axis 1.}}
  %0 = mesh.all_to_all %x on @m mesh_axes = [1] split_axis = 1 concat_axis = 0 : tensor<6x4xf32> -> tensor<18x?xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @concat_size_comes_before_split_size(%x: tensor<6x4xf32>) {
  // expected-error @below {{Dimension size mismatch for result axis 1. Expected 8, but got 4.}}
  %0 = mesh.all_to_all %x on @m mesh_axes = [0] split_axis = 0 concat_axis = 1 : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @split_size(%x: tensor<6x4xf32>) {
  // expected-error @below {{Dimension size mismatch for result axis 0. Expected 3, but got 6.}}
  %0 = mesh.all_to_all %x on @m mesh_axes = [0] split_axis = 0 concat_axis = 1 : tensor<6x4xf32> -> tensor<6x8xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @broadcast_shape_is_exact(%x: tensor<6x4xf32>) {
  // expected-error @below {{'mesh.broadcast' op failed to verify that all of {input, result} have same shape}}
  %0 = mesh.broadcast %x on @m root = [] : (tensor<6x4xf32>) -> tensor<?x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @send_elements(%x: tensor<6x4xf32>) {
  // expected-error @below {{'mesh.send' op failed to verify that all of {input, result} have same element type}}
  %0 = mesh.send %x on @m destination = [] : (tensor<6x4xf32>) -> tensor<6x4xi32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @scatter_rank(%x: tensor<6x4xf32>) {
  // expected-error @below {{'mesh.scatter' op failed to verify that all of {input, result} have same rank}}
  %0 = mesh.scatter %x on @m scatter_axis = 0 root = [] : (tensor<6x4xf32>) -> tensor<6xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @root_length(%x: tensor<6x4xf32>) {
  // expected-error @below {{In-group device "root" has unexpected multi-index size 2. Expected 1.}}
  %0 = mesh.broadcast %x on @m mesh_axes = [0] root = [0, 0] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @root_follows_the_order_of_the_axes(%x: tensor<6x4xf32>) {
  // expected-error @below {{Out of bounds coordinate 1 for in-group device "root". Got 2, but expected value in the range [0, 1].}}
  %0 = mesh.reduce %x on @m mesh_axes = [1, 0] root = [2, 2] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @negative_destination(%x: tensor<6x4xf32>) {
  // expected-error @below {{Out of bounds coordinate 0 for in-group device "destination". Got -1, but expected value in the range [0, 2].}}
  %0 = mesh.send %x on @m mesh_axes = [1] destination = [-1] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = ?)
func.func @negative_source_on_a_dynamic_axis(%x: tensor<6x4xf32>) {
  // expected-error @below {{Out of bounds coordinate 0 for in-group device "source". Got -1}}
  %0 = mesh.recv %x on @m mesh_axes = [0] source = [-1] : (tensor<6x4xf32>) -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @missing_coordinate_operand(%x: tensor<6x4xf32>) {
  // expected-error @below {{In-group device "root" has 1 dynamic coordinates, but 0 operands for them.}}
  %0 = "mesh.broadcast"(%x) <{mesh = @m, mesh_axes = array<i16: 0>, root = array<i64: -9223372036854775808>}> : (tensor<6x4xf32>) -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @spare_coordinate_operand(%x: tensor<6x4xf32>, %i: index) {
  // expected-error @below {{In-group device "root" has 0 dynamic coordinates, but 1 operands for them.}}
  %0 = "mesh.broadcast"(%x, %i) <{mesh = @m, mesh_axes = array<i16: 0>, root = array<i64: 0>}> : (tensor<6x4xf32>, index) -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @coordinate_without_source(%x: tensor<6x4xf32>, %i: index) {
  // expected-error @below {{has coordinate operands, but no source}}
  %0 = "mesh.recv"(%x, %i) <{mesh = @m, mesh_axes = array<i16: 0>}> : (tensor<6x4xf32>, index) -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @shift_outside_the_group(%x: tensor<6x4xf32>) {
  // expected-error @below {{Invalid shift axis 1. It must be one of the grouping mesh axes.}}
  %0 = mesh.shift %x on @m mesh_axes = [0] shift_axis = 1 offset = 1 : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @shift_axis_is_not_truncated(%x: tensor<6x4xf32>) {
  // expected-error @below {{Invalid shift axis 65536.}}
  %0 = mesh.shift %x on @m mesh_axes = [0] shift_axis = 65536 offset = 1 : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @permute_says_nothing(%x: tensor<6x4xf32>) {
  // expected-error @below {{needs exactly one of pairs and source_axes}}
  %0 = mesh.permute %x on @m mesh_axes = [0] : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @permute_says_both(%x: tensor<6x4xf32>) {
  // expected-error @below {{needs exactly one of pairs and source_axes}}
  %0 = mesh.permute %x on @m mesh_axes = [0] pairs = [] source_axes = [0] : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @half_a_pair(%x: tensor<6x4xf32>) {
  // expected-error @below {{pairs must hold an even number of positions}}
  %0 = "mesh.permute"(%x) <{mesh = @m, pairs = array<i64: 0>}> : (tensor<6x4xf32>) -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @position_past_the_group(%x: tensor<6x4xf32>) {
  // expected-error @below {{position 3 is out of bounds [0, 3)}}
  %0 = mesh.permute %x on @m mesh_axes = [1] pairs = [[0, 3]] : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @two_receivers(%x: tensor<6x4xf32>) {
  // expected-error @below {{position 0 sends twice}}
  %0 = mesh.permute %x on @m mesh_axes = [1] pairs = [[0, 1], [0, 2]] : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @two_senders(%x: tensor<6x4xf32>) {
  // expected-error @below {{position 2 receives twice}}
  %0 = mesh.permute %x on @m mesh_axes = [1] pairs = [[0, 2], [1, 2]] : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @other_source_axes(%x: tensor<6x4xf32>) {
  // expected-error @below {{source_axes [1, 1] is not a permutation of mesh_axes [0, 1]}}
  %0 = mesh.permute %x on @m mesh_axes = [0, 1] source_axes = [1, 1] : tensor<6x4xf32> -> tensor<6x4xf32>
  return
}
