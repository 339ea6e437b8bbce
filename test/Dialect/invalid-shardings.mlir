// RUN: mesh-opt %s --split-input-file --verify-diagnostics

mesh.cluster @m(shape = 2x3)
func.func @negative_axis(%x: tensor<6x4xf32>) {
  // expected-error @below {{mesh axis is expected to be non-negative}}
  %0 = mesh.shard %x to <@m, [[-1]]> : tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @axis_on_two_dimensions(%x: tensor<6x4xf32>) {
  // expected-error @below {{mesh axis duplicated}}
  %0 = mesh.shard %x to <@m, [[0], [0]]> : tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @split_and_partial(%x: tensor<6x4xf32>) {
  // expected-error @below {{mesh axis duplicated}}
  %0 = mesh.shard %x to <@m, [[0]], partial = max[0]> : tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @partial_and_reduced(%x: tensor<6x4xf32>) {
  // expected-error @below {{mesh axis duplicated}}
  %0 = mesh.shard %x to <@m, [[]], partial = sum[1], reduced = [1]> : tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @nested_symbol(%x: tensor<6x4xf32>) {
  // expected-error @below {{invalid kind of attribute specified}}
  // expected-error @below {{failed to parse MeshSharding parameter 'cluster' which is to be a `::mlir::FlatSymbolRefAttr`}}
  %0 = mesh.shard %x to <@a::@b, [[0]]> : tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @no_entries(%x: tensor<6x4xf32>) {
  // expected-error @below {{expected '['}}
  // expected-error @below {{failed to parse MeshSharding parameter 'split_axes'}}
  %0 = mesh.shard %x to <@m, []> : tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @unknown_mesh(%x: tensor<6x4xf32>) {
  // expected-error @below {{Undefined required mesh symbol "other".}}
  %0 = mesh.shard %x to <@other, [[0]]> : tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2)
func.func @split_past_the_mesh(%x: tensor<6xf32>) {
  // expected-error @below {{0-based mesh axis index 1 is out of bounds. The referenced mesh "m" is of rank 1.}}
  %0 = mesh.shard %x to <@m, [[1]]> : tensor<6xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @partial_past_the_mesh(%x: tensor<6x4xf32>) {
  // expected-error @below {{0-based mesh axis index 2 is out of bounds.}}
  %0 = mesh.shard %x to <@m, [[]], partial = sum[1, 2]> : tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2)
func.func @too_many_entries(%x: tensor<6xf32>) {
  // expected-error @below {{has 2 entries, but the tensor has rank 1}}
  %0 = mesh.shard %x to <@m, [[], [0]]> : tensor<6xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @bitwise_on_floats(%x: tensor<6x4xf32>) {
  // expected-error @below {{reduction bitwise_xor needs integers}}
  %0 = mesh.shard %x to <@m, [[]], partial = bitwise_xor[0]> : tensor<6x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @changed_type(%x: tensor<6x4xf32>) {
  // expected-error @below {{are incompatible with return type(s)}}
  // expected-error @below {{failed to infer returned types}}
  %0 = "mesh.shard"(%x) <{shard = #mesh.shard<@m, [[0]]>}> : (tensor<6x4xf32>) -> tensor<?x4xf32>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @rank_past_the_limit(%x: tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xi8>) {
  // expected-error @below {{a tensor has rank 33, but the limit is 32}}
  %0 = mesh.shard %x to <@m, [[]]> : tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xi8>
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @pcast_past_the_mesh(%x: f32) {
  // expected-error @below {{0-based mesh axis index 2 is out of bounds.}}
  %0 = mesh.pcast %x on @m mesh_axes = [2] to <varying> : f32
  return
}

// -----

mesh.cluster @m(shape = 2x3)
func.func @pcast_to_another_type(%x: tensor<6x4xf32>) {
  // expected-error @below {{are incompatible with return type(s)}}
  // expected-error @below {{failed to infer returned types}}
  %0 = "mesh.pcast"(%x) <{mesh = @m, to = #mesh.manual_state<varying>}> : (tensor<6x4xf32>) -> tensor<?x4xf32>
  return
}

// -----

// expected-error @below {{has 2 entries, but the tensor has rank 1}}
func.func private @encoding(tensor<6xf32, #mesh.shard<@m, [[], [0]]>>)

// -----

// expected-error @below {{mesh axis duplicated}}
func.func private @manual_type() attributes {t = #mesh.manual_type<varying = [0], reduced = [0]>}
